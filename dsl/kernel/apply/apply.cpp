// Applies a schedule to a private copy of an algorithm. Each directive goes to its handler, which checks it and calls
// Halide. The checks that need the whole schedule run afterwards, in `apply_schedule`.

#include "dsl/kernel/apply/apply.h"

#include <algorithm>

#include "dsl/kernel/apply/apply_state.h"
#include "dsl/kernel/apply/hazards.h"
#include "dsl/kernel/apply/legality.h"
#include "dsl/kernel/apply/plain_variant.h"
#include "dsl/kernel/apply/scan_directive.h"
#include "dsl/kernel/apply/tensor_core_directives.h"
#include "dsl/kernel/apply/window_directive.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

const std::function<void(DirectiveCall&)>& handler_for(const Directive& directive) {
  static const Handlers handlers = [] {
    Handlers all = loop_directives();
    all.merge(placement_directives());
    all.merge(deriving_directives());
    all.merge(buffer_directives());
    all.merge(tensor_core_directives());
    all.merge(scan_directive());
    all.merge(window_directive());
    return all;
  }();
  const auto found = handlers.find(directive.name);
  if (found == handlers.end()) fail_internal("the directive {} has no implementation", directive.name);
  return found->second;
}

/// Makes consumers call their wrappers now, so that all later steps see the graph that will run.
void connect_wrappers(FuncGraph& graph) {
  std::map<std::string, ir::Function> all;
  for (const ir::Function& func : graph.funcs) all.emplace(func.name(), func);
  ir::wrap_func_calls(all);
  for (ir::Function& func : graph.funcs) func.schedule().wrappers().clear();
  graph.funcs = reachable_funcs(graph.outputs);
}

}  // namespace

void apply_directive(ApplyState& state, const Directive& directive) {
  const NamedArguments arguments = match_arguments(directive);
  DirectiveCall call{state, directive, arguments, {}};
  const SubjectKind kind = spec_of(directive).subject;
  const bool on_func = kind != SubjectKind::buffer && kind != SubjectKind::dimension && !directive.subject.text.empty();
  const std::string func = on_func ? call.stage().func.name() : "";
  try {
    handler_for(directive)(call);
  } catch (const Halide::Error& error) {
    const std::string message = message_of(error);
    if (message.find("associativity") != std::string::npos || message.find("reorder RVars") != std::string::npos) {
      refuse_reordering(call.stage(), directive.span);
    }
    refuse(directive.span, message, fmt::format("change or remove this {}", directive.name));
  }
  state.scheduled.origins.add({func, directive.name, call.loops, directive.span});
}

const Origins::Origin* Origins::find(const std::string& func, const std::set<std::string>& directives,
                                     const std::string& loop) const {
  const auto found = std::find_if(origins_.rbegin(), origins_.rend(), [&](const Origin& origin) {
    return origin.func == func && (directives.empty() || directives.contains(origin.directive)) &&
           (loop.empty() || std::ranges::count(origin.loops, loop) > 0);
  });
  return found == origins_.rend() ? nullptr : &*found;
}

Span Origins::nearest(const std::string& func, const std::set<std::string>& directives, const std::string& loop) const {
  for (const Origin* origin : {find(func, directives, loop), find(func, directives), find(func)}) {
    if (origin) return origin->span;
  }
  return origins_.empty() ? Span() : origins_.front().span;
}

ScheduledGraph apply_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target, Tails tails) {
  ApplyState state(algorithm, target, tails);
  for (const Directive& directive : schedule.directives) apply_directive(state, directive);

  ScheduledGraph& scheduled = state.scheduled;
  const std::vector<ir::Function> owners = scheduled.graph.funcs;  // Keeps unused Funcs alive for the checks.
  try {
    connect_wrappers(scheduled.graph);
  } catch (const Halide::Error& error) {
    explain_halide_error(scheduled, message_of(error));
  }
  for (const ir::Function& output : scheduled.graph.outputs) Halide::Func(output).compute_root();
  for (ir::Function func : owners) {
    func.lock_loop_levels();
    // Halide warns of an update that has no directive, though that is a fine schedule.
    for (ir::Definition stage : stages_of(func)) stage.schedule().touched() |= func.has_update_definition();
    if (state.has_fast_math(func.name())) scheduled.fast_math.insert(func.name());
  }
  for (const auto& check : state.final_checks) check();
  check_effects(scheduled);
  place_on_tensor_cores(state);
  place_in_windows(state);
  if (target.api() != Target::Api::cpu) check_gpu_loops(scheduled);
  avoid_hazards(state);
  if (tails == Tails::plain) make_plain(scheduled);
  return std::move(scheduled);
}

bool is_gpu_loop(ir::ForType type) {
  return type == ir::ForType::GPUBlock || type == ir::ForType::GPUThread || type == ir::ForType::GPULane;
}

}  // namespace weft
