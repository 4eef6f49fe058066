#include "dsl/kernel/apply/legality.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "dsl/kernel/algorithm/schedule_lines.h"
#include "dsl/kernel/apply/sites.h"
#include "dsl/kernel/schedule/directive_table.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::LoopLevel;
using ir::ForType;

std::string describe(const LoopLevel& level, const FuncGraph& graph) {
  if (level.is_root()) return "root";
  const ir::Function* owner = graph.find(level.func());
  return fmt::format("({}, {})", level.func(), owner ? spelling(level.var_name(), *owner) : level.var_name());
}

std::string legal_levels(const Sites& sites, const FuncGraph& graph) {
  std::string text = "root";
  for (const Site& site : sites) {
    if (site.var == Halide::Var::outermost().name()) continue;
    text += fmt::format(", ({}, {})", site.func, spelling(site.var, *graph.find(site.func)));
  }
  return text;
}

/// How many loops enclose a level: 0 for root, and -1 if it is not among the sites.
int depth_of(const LoopLevel& level, const Sites& sites) {
  if (level.is_root()) return 0;
  const auto found = std::ranges::find_if(sites, [&](const Site& site) { return site.matches(level); });
  return found == sites.end() ? -1 : static_cast<int>(found - sites.begin()) + 1;
}

void check_levels(const ScheduledGraph& scheduled, const ir::Function& func, const Sites& sites) {
  const FuncGraph& graph = scheduled.graph;
  const std::string& name = func.name();
  const struct {
    const LoopLevel& level;
    std::set<std::string> directives;
    const char* verb;
  } levels[] = {{func.schedule().compute_level(), {"compute_at", "compute_root"}, "computed"},
                {func.schedule().store_level(), {"store_at", "store_root"}, "stored"},
                {func.schedule().hoist_storage_level(), {"hoist_storage", "hoist_storage_root"}, "allocated"}};
  if (levels[0].level.is_inlined()) return;
  for (int i = 0; i < 3; ++i) {
    const Span span = scheduled.origins.nearest(name, levels[i].directives);
    const std::string where = fmt::format("{} is {} at {}", name, levels[i].verb, describe(levels[i].level, graph));
    const int depth = depth_of(levels[i].level, sites);
    if (depth < 0) {
      refuse(span, where + ", a loop that does not enclose all its uses",
             "place it at a level that does: " + legal_levels(sites, graph));
    }
    if (i == 0) continue;
    const int inner = depth_of(levels[i - 1].level, sites);
    if (depth > inner) {
      refuse(
          span,
          fmt::format("{}, inside where it is {}, {}", where, levels[i - 1].verb, describe(levels[i - 1].level, graph)),
          "storage must enclose the computation: use one of " +
              legal_levels({sites.begin(), sites.begin() + inner}, graph));
    }
    for (int d = inner - 1; d >= depth; --d) {
      if (!ir::is_parallel(sites[d].type)) continue;
      const std::string loop = spelling(sites[d].var, *graph.find(sites[d].func));
      refuse(span, fmt::format("{}, outside the parallel loop {} that computes it, which is a race", where, loop),
             fmt::format("give each task its own storage, at ({}, {})", sites[d].func, loop));
    }
  }
}

void check_gpu_nesting(const ScheduledGraph& scheduled, const Sites& sites) {
  int blocks = 0;
  int threads = 0;
  bool vectorized = false;
  for (const Site& site : sites) {
    const auto misplaced = [&](const std::string& cause, const std::string& hint) {
      refuse(
          scheduled.origins.nearest(site.func, {}, site.var),
          fmt::format("the loop {} of {} {}", spelling(site.var, *scheduled.graph.find(site.func)), site.func, cause),
          hint);
    };
    const bool is_thread = site.type == ForType::GPUThread || site.type == ForType::GPULane;
    if (is_gpu_loop(site.type) && vectorized) misplaced("is inside a vectorised loop", "reorder the vector inwards");
    if (is_thread && blocks == 0) {
      misplaced("runs on GPU threads outside any GPU block", "mark a loop around it with gpu_blocks, or use gpu_tile");
    }
    if (site.type == ForType::GPUBlock && threads > 0) {
      misplaced("runs on GPU blocks inside GPU threads", "blocks must enclose threads: reorder the loops");
    }
    if (site.type == ForType::Parallel && blocks > 0) {
      misplaced("asks for CPU threads inside a GPU kernel", "use gpu_threads");
    }
    blocks += site.type == ForType::GPUBlock ? 1 : 0;
    threads += is_thread ? 1 : 0;
    vectorized |= site.type == ForType::Vectorized;
    if (blocks > 3 || threads > 3) misplaced("is a fourth level of GPU blocks or threads", "fuse two of them");
  }
}

/// Recognises Halide's messages that name no directive or give no cause, and throws a clearer Error for each.
void blame_known_cause(const ScheduledGraph& scheduled, const std::string& message) {
  static const struct {
    const char* pattern;
    std::set<std::string> directives;
    const char* cause;  ///< $1 is the pattern's first group.
    const char* hint;
  } causes[] = {
      {R"(Prefetch to buffer "(\w+))",
       {"prefetch"},
       "$1 has no storage yet in the loop that prefetches it",
       "prefetch a Func that is stored outside that loop"},
      {R"(Duplicate produce node: (\w+))",
       {"async"},
       "$1 is async, but is computed in several stages of its consumer",
       "store it where it is computed, or leave async out"},
      {"Predicated .* OpenCL",
       {"vectorize"},
       "OpenCL cannot mask the lanes of a vector",
       "give vectorised loops the tail GuardWithIf"},
      {R"(Symbol not found: (\w+)\.buffer)",
       {"hoist_storage", "hoist_storage_root"},
       "$1 is passed to a GPU kernel, so its storage cannot be hoisted",
       "remove this directive, or use store_at"},
      {"intrinsic unreachable",
       {"bound", "bound_extent", "bound_storage"},
       "the pipeline needs more than this bound allows, at every size",
       "widen or remove the bound"},
  };
  for (const auto& [pattern, directives, cause, hint] : causes) {
    std::smatch match;
    if (!std::regex_search(message, match, std::regex(pattern))) continue;
    if (const auto* origin = scheduled.origins.find(match[1], directives))
      refuse(origin->span, match.format(cause), hint);
    for (const Origins::Origin& origin : scheduled.origins.all()) {
      if (directives.contains(origin.directive)) refuse(origin.span, match.format(cause), hint);
    }
  }
}

/// Blames the last directive on a loop or a Func that Halide's message names.
[[noreturn]] void blame(const ScheduledGraph& scheduled, const std::string& message) {
  blame_known_cause(scheduled, message);
  std::smatch match;
  if (std::regex_search(message, match, std::regex(R"((\w+)\.s\d+\.([\w.$]*\w))")) && scheduled.graph.find(match[1])) {
    const std::string loop = leaf_name(match[2]);
    const Span span = scheduled.origins.nearest(match[1], {}, loop);
    if (message.find("constant extent") == std::string::npos) refuse(span, message, "change or remove this directive");
    const std::string var = spelling(loop, *scheduled.graph.find(match[1]));
    const char* verb = message.find("unroll") == std::string::npos ? "vectorize" : "unroll";
    refuse(span, fmt::format("the loop {} of {} has no constant extent to {}", var, match[1].str(), verb),
           fmt::format("give a factor, as in {}({}, 8)", verb, var));
  }
  if (message.find("compute_with") != std::string::npos || message.find("fused") != std::string::npos) {
    for (const Origins::Origin& origin : scheduled.origins.all()) {
      if (origin.directive != "compute_with" || message.find(origin.func) == std::string::npos) continue;
      refuse(origin.span, message, "both stages need the same level and the same outer loops, and no dependence");
    }
  }
  if (message.find("compute_cached") != std::string::npos) {
    for (const Origins::Origin& origin : scheduled.origins.all()) {
      if (origin.directive != "memoize") continue;
      const std::vector<ir::Function> sources = reachable_funcs({*scheduled.graph.find(origin.func)});
      if (std::ranges::none_of(sources, input_read_by)) continue;
      refuse(origin.span,
             fmt::format("{} depends on an input buffer, whose values may change between runs", origin.func),
             "memoize only a Func of scalar inputs, or mark the read with memoize_tag in the generator");
    }
  }
  const std::regex word(R"(\w+)");
  for (std::sregex_iterator it(message.begin(), message.end(), word), end; it != end; ++it) {
    const Origins::Origin* origin = scheduled.origins.find(it->str());
    if (origin) refuse(origin->span, message, fmt::format("change the directives on {}", origin->func));
  }
  refuse(scheduled.origins.nearest(""), "Halide cannot compile this schedule: " + message,
         "remove directives until it does, to find the one at fault");
}

}  // namespace

void check_gpu_loops(const ScheduledGraph& scheduled) {
  const FuncGraph& graph = scheduled.graph;
  const std::map<std::string, FuncPlacement> placements = placements_of(graph);
  for (const ir::Function& func : graph.funcs) {
    const LoopLevel& level = func.schedule().compute_level();
    // Either Halide will refuse this level, or compute_with makes it legal. The loop nest is unknown in both cases.
    if (!level.is_inlined() && depth_of(level, placements.at(func.name()).around_uses) < 0) return;
  }
  bool any_blocks = false;
  for (const ir::Function& func : graph.funcs) {
    if (is_inlined(func, graph)) continue;
    const FuncPlacement& placement = placements.at(func.name());
    for (const ir::Definition& branch : definitions_of(func)) {
      const Sites sites = sites_in(func, branch, placement.around);
      check_gpu_nesting(scheduled, sites);
      const bool on_gpu = std::ranges::any_of(sites, is_gpu_loop, &Site::type);
      if (on_gpu && !branch.schedule().prefetches().empty()) {
        refuse(scheduled.origins.nearest(func.name(), {"prefetch"}), "prefetch has no effect on a GPU", "remove it");
      }
      any_blocks |= on_gpu;
    }
    const bool in_kernel = std::ranges::any_of(placement.around, is_gpu_loop, &Site::type);
    if (func.schedule().memory_type() == Halide::MemoryType::GPUShared && !in_kernel) {
      refuse(scheduled.origins.nearest(func.name(), {"store_in"}),
             fmt::format("{} is in shared memory, but is not computed inside a GPU block", func.name()),
             "compute it at a consumer's gpu_blocks loop");
    }
    if (const auto* host_only = scheduled.origins.find(func.name(), {"async", "memoize"}); host_only && in_kernel) {
      refuse(host_only->span, fmt::format("{} cannot be used inside a GPU kernel", host_only->directive), "remove it");
    }
  }
  if (!any_blocks) {
    refuse(scheduled.origins.nearest(""), "the target is a GPU, but the schedule places nothing on it",
           fmt::format("use --target cpu, or add `{}`", gpu_lines(graph.outputs[0])));
  }
}

void check_effects(const ScheduledGraph& scheduled) {
  static const std::set<std::string> need_no_loops = {"in",          "clone_in",   "fast_math",    "compute_inline",
                                                      "unscheduled", "compute_at", "compute_root", "split_scan"};
  static const std::set<std::string> storage = {"store_at", "store_root", "hoist_storage", "hoist_storage_root"};
  for (const Origins::Origin& origin : scheduled.origins.all()) {
    if (origin.func.empty()) continue;
    const ir::Function* func = scheduled.graph.find(origin.func);
    if (!func) {
      if (origin.directive == "in" || origin.directive == "clone_in" || origin.directive == "fast_math") continue;
      refuse(origin.span, fmt::format("nothing reads {}, so {} has no effect", origin.func, origin.directive),
             "remove the directive");
    }
    const bool has_no_place = storage.contains(origin.directive) ? func->schedule().compute_level().is_inlined()
                                                                 : is_inlined(*func, scheduled.graph);
    const bool on_product = find_directive(origin.directive)->subject == SubjectKind::product;
    if (has_no_place && !need_no_loops.contains(origin.directive) && !on_product) {
      refuse(
          origin.span,
          fmt::format("{} is inlined, so it has no loops or storage for {} to change", origin.func, origin.directive),
          fmt::format("place it with {0}.compute_root() or {0}.compute_at(...)", origin.func));
    }
  }
}

void explain_halide_error(const ScheduledGraph& scheduled, const std::string& message) {
  if (message.find("invalid location") != std::string::npos) {
    const std::map<std::string, FuncPlacement> placements = placements_of(scheduled.graph);
    for (auto func = scheduled.graph.funcs.rbegin(); func != scheduled.graph.funcs.rend(); ++func) {
      if (message.find('"' + func->name() + '"') == std::string::npos) continue;
      check_levels(scheduled, *func, placements.at(func->name()).around_uses);
    }
  }
  blame(scheduled, message);
}

}  // namespace weft
