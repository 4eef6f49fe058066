#include "dsl/tools/check/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>

#include "apps/weft/workload.h"
#include "dsl/tools/report/report.h"
#include "dsl/tools/report/tensor_core_report.h"
#include "runtime/support/fail.h"

namespace weft::cli {
namespace {

using Verdict = SizeResult::Verdict;

const char* name_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::agrees: return "agrees";
    case Verdict::skipped: return "skipped";
    case Verdict::differs: return "differs";
    default: return "fails";
  }
}

Json to_json(const std::string& schedule, const CheckResult& result, bool static_only) {
  Json sizes = Json::array();
  for (const SizeResult& size : result.sizes) {
    Json& entry = sizes.emplace_back(Json{{"size", size.size}, {"verdict", name_of(size.verdict)}});
    if (size.verdict == Verdict::agrees || size.verdict == Verdict::differs) {
      entry["guarded"] = size.guarded;
      entry["max_abs_diff"] = std::min(size.max_abs_diff, DBL_MAX);
    }
    if (!size.detail.empty()) entry["detail"] = size.detail;
    if (!size.instead.empty()) entry["instead"] = size.instead;
  }
  Json json = {{"schedule", schedule},
               {"passed", static_only || result.passed()},
               {"static_only", static_only},
               {"epsilon", result.epsilon},
               {"sizes", sizes},
               {"tensor_cores", report::tensor_core_json(result.tensor_cores)}};
  if (const std::optional<Difference>& first = result.difference) {
    json["difference"] = {{"func", first->func},     {"vars", first->vars},         {"coordinate", first->coordinate},
                          {"actual", first->actual}, {"expected", first->expected}, {"traced", result.traced}};
  }
  return json;
}

void print_sizes(const CheckResult& result) {
  std::vector<std::vector<std::string>> rows = {{"size", "result", "variant", "max diff"}};
  for (const SizeResult& size : result.sizes) {
    const bool compared = size.verdict == Verdict::agrees || size.verdict == Verdict::differs;
    const std::string note =
        size.instead.empty() ? size.detail : fmt::format("tried {}; {}", size.instead, size.detail);
    rows.push_back({size.size, name_of(size.verdict),
                    !compared      ? ""
                    : size.guarded ? "guarded"
                                   : "fast",
                    compared ? fmt::format("{:.2g}", size.max_abs_diff) : "", note.substr(0, note.find('\n'))});
  }
  print_table(rows, "lllrl");
}

/// Says on standard error what went wrong first, and returns the exit status.
int report_faults(const std::string& schedule, const CheckResult& result) {
  const auto first = [&](Verdict verdict) { return *std::ranges::find(result.sizes, verdict, &SizeResult::verdict); };
  if (result.difference) {
    fmt::print(stderr, "{} {} at size {}\nthe first {} that differs: {}\n", schedule,
               result.epsilon == 0 ? "must give the reference's bits, and does not" : "is outside the rounding bound",
               first(Verdict::differs).size, result.traced ? "Func" : "output", to_string(*result.difference));
  }
  if (result.count(Verdict::fails) > 0) {
    fmt::print(stderr, "{} fails at size {}: {}\n", schedule, first(Verdict::fails).size, first(Verdict::fails).detail);
  }
  if (result.count(Verdict::skipped) == std::ssize(result.sizes)) {
    fail("no size could be checked; give one that {} allows with --size or -i\n{}", schedule,
         result.sizes.back().detail);
  }
  return result.passed() ? 0 : found_difference;
}

}  // namespace

int check(const Options& options) {
  const Workload workload = load_workload(options);
  if (!options.static_only && workload.target().api() == Target::Api::cuda) gpu_info();
  const NamedSchedule schedule = workload.schedule(chosen_schedule(options));
  CheckOptions settings{.scalars = workload.scalars(), .static_only = options.static_only};
  if (workload.has_size() && !options.static_only) settings.given = workload.inputs();
  const CheckResult result =
      check_schedule(workload.algorithm(), schedule.file.evaluate(workload.context()), workload.target(), settings);

  if (options.json) {
    print_json(to_json(schedule.name, result, options.static_only));
  } else if (options.static_only) {
    if (!result.tensor_cores.empty()) {
      const Table table = report::tensor_core_table(result.tensor_cores);
      print_table(table.rows, table.alignment);
    }
    fmt::print("{}: both variants compile; nothing was run\n", schedule.name);
  } else {
    print_sizes(result);
    if (result.passed()) {
      fmt::print("{} {} at {} sizes\n", schedule.name,
                 result.epsilon == 0 ? "gives the reference's bits" : "is within the rounding bound",
                 result.count(Verdict::agrees));
    }
  }
  std::fflush(stdout);
  return options.static_only ? 0 : report_faults(schedule.name, result);
}

}  // namespace weft::cli
