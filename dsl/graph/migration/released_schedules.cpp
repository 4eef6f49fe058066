#include "dsl/graph/migration/released_schedules.h"

#include <fmt/format.h>
#include <weft/compile.h>

#include <algorithm>
#include <map>
#include <regex>
#include <sstream>

#include "dsl/graph/codegen/body.h"
#include "dsl/graph/codegen/kernel_source.h"
#include "dsl/graph/migration/plain_form.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/schedule/schedule_limits.h"
#include "runtime/cache/cache.h"
#include "runtime/io/file.h"
#include "runtime/support/encoding.h"

namespace weft::fusion {
namespace {

bool has_released_form(const std::string& name) {
  const std::size_t hash = name.rfind('_') + 1;
  return hash > 1 && name.size() - hash == 12 && name.find_first_not_of("0123456789abcdef", hash) == std::string::npos;
}

/// The group with the Funcs that a schedule of 0.1.0 may name.
Group with_released_funcs(Group group, const PlanOptions& options) {
  const auto* body = std::get_if<Body>(&group.source->body);
  if (const std::optional<Body> released = body != nullptr ? with_usual_lanes(*body) : std::nullopt) {
    group.source =
        std::make_shared<KernelSource>(KernelSource{group.source->graph, *released, group.source->alignments});
    group.algorithm = lower_body(*released, options.target, options.fast_math).algorithm;
  }
  return group;
}

/// The name that 0.1.0 gave the kernel, provided that the Funcs of its plain form are still those of 0.1.0.
std::string released_name(const Group& group, const PlanOptions& options) {
  Algorithm algorithm = *group.algorithm;
  if (const auto* attention = std::get_if<AttentionBody>(&group.source->body)) {
    if (const auto plain = plain_form(*attention)) algorithm = lower_attention(*plain, options.target).algorithm;
  } else if (const auto plain = plain_form(std::get<Body>(group.source->body))) {
    algorithm = lower_body(*plain, options.target, options.fast_math).algorithm;
  }
  const std::string facts =
      fmt::format("{} {} {} {}{}", algorithm.state().fingerprint, group.kind, static_cast<int>(options.target.api()),
                  options.fast_math, group.source->alignments);
  return fmt::format("{}_{:.12}", group.kind, content_hash(facts));
}

/// What a schedule's opening comment says that its kernel computes: the inputs, the ops with their shapes and
/// constants, and the last value's type. It leaves out the nodes that kernels have gained since 0.1.0, which are
/// additions of 0, casts, and the scaling of attention's shares by 2^14. So it also leaves out the values' numbers and
/// inner types.
std::string summary_in(const std::string& schedule) {
  static const std::regex listed(R"(// (Computes .*|  \w+: (\w+)\[.*))"), inner_type(R"(: \w+(\[.*\] = ))");
  static const std::regex gained(R"(= (add\(\w+, -?0\)|add\(-?0, |cast\(|mul\(\w+, (16384|6\.103515625e-05)\)))");
  static const std::regex numbered(R"(\b(in|[a-z_]+_)\d+\b)"), wide("i64");
  constexpr std::size_t longest_line = 2000;  // A regular expression recurses on each character.
  std::istringstream lines(schedule);
  std::string summary, last_type;
  for (std::string line; std::getline(lines, line) && line.starts_with("//") && line.size() <= longest_line;) {
    std::smatch match;
    if (!std::regex_match(line, match, listed)) continue;
    last_type = match[2];
    if (!std::regex_search(line, gained))
      summary += std::regex_replace(std::regex_replace(line, inner_type, "$1"), numbered, "_");
  }
  return std::regex_replace(summary + last_type, wide, "i32");  // 0.1.0 narrowed every i64.
}

/// The directives that tie a schedule to one way of planning, where the opening comment is the same for all.
std::set<std::string> assumptions_of(const Schedule& schedule) {
  static const std::set<std::string> names = {"fast_math", "set_host_alignment", "tensor_core", "flash_attention"};
  std::set<std::string> found;
  for (const Directive& directive : schedule.directives) {
    const bool is_for_one_func = directive.name == "fast_math" && !to_string(directive.subject).empty();
    if (names.contains(directive.name) && !is_for_one_func)
      found.insert(to_string(directive.subject) + "." + directive.name);
  }
  return found;
}

/// Whether a file's comment describes this kernel, its directives assume what the planned ones do, and it compiles.
bool seems_written_for(const std::filesystem::path& file, const Group& group, const Target& target) try {
  const std::string text = decode_text(read_file(file, schedule_limits::file_bytes));
  if (summary_in(text) != summary_in(group.schedule)) return false;
  const ScheduleContext context = schedule_context(*group.algorithm, target);
  const Schedule schedule = ScheduleFile::parse(text).evaluate(context);
  if (assumptions_of(schedule) != assumptions_of(ScheduleFile::parse(group.schedule).evaluate(context))) return false;
  return (compile(*group.algorithm, schedule, target).device() == Device::cuda) == (target.api() == Target::Api::cuda);
} catch (const Error&) {
  return false;  // It is then reported as a file that no kernel uses.
}

}  // namespace

void adopt_released_schedules(std::vector<Plan>& plans, const std::filesystem::path& folder,
                              const std::set<std::string>& present, const PlanOptions& options) {
  std::set<std::string> unclaimed;
  std::ranges::copy_if(present, std::inserter(unclaimed, unclaimed.end()), has_released_form);
  if (unclaimed.empty()) return;

  // First by the hash, which holds whatever the user has made of the file's text. The keys are `Group::fingerprint`.
  std::map<std::string, std::string> adopted;
  std::map<std::string, Group> orphans;
  for (const Plan& plan : plans) {
    for (const Group& group : plan.groups) {
      if (!group.source || adopted.contains(group.fingerprint) || orphans.contains(group.fingerprint)) continue;
      Group released = with_released_funcs(group, options);
      if (const std::string name = released_name(released, options); present.contains(name)) {
        adopted[group.fingerprint] = name;
        unclaimed.erase(name);
      } else {
        orphans.emplace(group.fingerprint, std::move(released));
      }
    }
  }

  // Then by the opening comment, where one file fits one kernel and neither fits another.
  std::vector<std::pair<std::string, std::string>> fits;
  for (const auto& [fingerprint, group] : orphans) {
    for (const std::string& name : unclaimed) {
      if (name.starts_with(group.kind) && seems_written_for(folder / (name + ".sched"), group, options.target)) {
        fits.emplace_back(fingerprint, name);
      }
    }
  }
  for (const auto& fit : fits) {
    const auto overlaps = [&](const auto& other) { return other.first == fit.first || other.second == fit.second; };
    if (std::ranges::count_if(fits, overlaps) == 1) adopted.insert(fit);
  }

  for (Plan& plan : plans) {
    for (std::size_t i = 0; i < plan.groups.size(); ++i) {
      Group& group = plan.groups[i];
      const auto name = adopted.find(group.fingerprint);
      if (name == adopted.end()) continue;
      // A planned file that was written before the old one was copied in must not hide it.
      const std::filesystem::path own = folder / (group.name + ".sched");
      if (present.contains(group.name) && read_file(own, schedule_limits::file_bytes) != group.schedule) continue;
      group = with_released_funcs(group, options);
      plan.program.steps[i].name = group.name = name->second;
    }
  }
}

}  // namespace weft::fusion
