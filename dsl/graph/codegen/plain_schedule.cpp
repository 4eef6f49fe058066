#include "dsl/graph/codegen/plain_schedule.h"

#include "dsl/kernel/algorithm/algorithm_state.h"

namespace weft::fusion {
namespace {

/// Spreads the pure loops of a stage over threads.
Chain loop_directives(const ir::Definition& stage, const Target& target) {
  std::vector<std::string> pure;
  for (const ir::Dim& loop : stage.schedule().dims()) {
    if (!loop.is_rvar() && loop.var != Halide::Var::outermost().name()) pure.push_back(loop.var);
  }
  Chain chain;
  if (target.api() == Target::Api::cpu) return pure.size() < 2 ? chain : chain.add("parallel", pure.back());
  if (pure.empty()) return chain.add("gpu_single_thread");
  for (std::size_t d = 1; d < pure.size(); ++d) chain.add("fuse", pure[0], pure[d], pure[0]);
  return chain.add("gpu_tile", pure[0], "block", "thread", 64, "GuardWithIf");
}

}  // namespace

void write_plain_schedule(ScheduleWriter& out, const Algorithm& algorithm, const Target& target) {
  const FuncGraph& graph = algorithm.state().graph;
  for (const ir::Function& func : graph.funcs) {
    if (!is_stored_plainly(func) && !graph.is_output(func)) continue;
    out.on(func.name()).add("compute_root").add(loop_directives(func.definition(), target));
    for (int i = 0; i < std::ssize(func.updates()); ++i) {
      out.on(update_of(func.name(), i)).add(loop_directives(func.updates()[i], target));
    }
  }
}

}  // namespace weft::fusion
