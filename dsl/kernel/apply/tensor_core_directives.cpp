#include "dsl/kernel/apply/tensor_core_directives.h"

#include <fmt/format.h>

#include "dsl/kernel/tensor_core/placeholder.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

bool is_for_tensor_cores(const std::string& directive) {
  return find_directive(directive)->subject == SubjectKind::product;
}

bool has_update_loops(const ir::Function& func) {
  return std::ranges::any_of(func.updates(), [](const ir::Definition& update) {
    const auto is_serial = [](const ir::Dim& dim) { return dim.for_type == ir::ForType::Serial; };
    const ir::StageSchedule& schedule = update.schedule();
    return !schedule.splits().empty() || !std::ranges::all_of(schedule.dims(), is_serial);
  });
}

}  // namespace

Handlers tensor_core_directives() {
  Handlers handlers;
  for (const DirectiveSpec& spec : directive_table()) {
    if (spec.subject != SubjectKind::product) continue;
    handlers.emplace(spec.name, [](DirectiveCall& call) {
      if (call.state.scheduled.target.api() != Target::Api::cuda) {
        refuse(call.directive.span, "tensor cores need a CUDA target",
               "add --target cuda, and `requires cuda;` to the file");
      }
      call.state.matrix_settings[call.func().name()].add(call.directive);
    });
  }
  return handlers;
}

void place_on_tensor_cores(ApplyState& state) {
  ScheduledGraph& scheduled = state.scheduled;
  tensor_core::Requests requests{.settings = state.matrix_settings, .fast_math = scheduled.fast_math};
  for (const Origins::Origin& origin : scheduled.origins.all()) {
    if (origin.func.empty() || is_for_tensor_cores(origin.directive)) continue;
    const bool on_loops =
        find_directive(origin.directive)->subject == SubjectKind::stage && origin.directive != "unscheduled";
    const bool on_host = origin.directive == "async" || origin.directive == "memoize";
    if (!on_loops && !on_host && origin.directive != "compute_at") continue;
    requests.own_loops.insert(origin.func);
    const ir::Function* func = scheduled.graph.find(origin.func);
    if (!on_loops || (func && has_update_loops(*func))) requests.own_update_loops.insert(origin.func);
    if (requests.settings.contains(origin.func)) {
      refuse(origin.span, fmt::format("{} is on tensor cores, whose kernel has its own loops", origin.func),
             fmt::format("remove this {}", origin.directive));
    }
  }
  const std::vector<ir::Function> before = scheduled.graph.funcs;
  scheduled.matrix_kernels = tensor_core::insert_placeholders(scheduled.graph, requests, scheduled.target);

  const bool has_attention =
      std::ranges::any_of(requests.settings, [](const auto& entry) { return entry.second.is_attention(); });
  for (const Origins::Origin& origin : scheduled.origins.all()) {
    const bool vanished =
        std::ranges::count(before, origin.func, &ir::Function::name) > 0 && !scheduled.graph.find(origin.func);
    static const std::set<std::string> harmless = {"in", "clone_in", "fast_math", "compute_inline", "unscheduled"};
    if (!vanished || is_for_tensor_cores(origin.directive) || harmless.contains(origin.directive)) continue;
    refuse(
        origin.span,
        fmt::format("{} stays in a tensor-core kernel's registers, so {} has no effect", origin.func, origin.directive),
        has_attention ? "remove it" : fmt::format("remove it, or store the Func with {}.compute_root()", origin.func));
  }
}

}  // namespace weft
