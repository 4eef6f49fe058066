#include "dsl/kernel/lower/zero_undefined.h"
#include "dsl/kernel/algorithm/byte_floats.h"

#include <algorithm>
#include <set>

#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/kernel/apply/apply.h"

namespace weft {
namespace {

/// Whether the pure definition is `undef` and unscheduled. Once it stores zeros, it would run serially even on a GPU.
bool lacks_schedule(const ir::Function& func) {
  const ir::StageSchedule& own = func.definition().schedule();
  const auto is_serial = [](const ir::Dim& loop) { return loop.for_type == ir::ForType::Serial; };
  return std::ranges::all_of(func.values(), ir::is_undef) && own.splits().empty() &&
         std::ranges::all_of(own.dims(), is_serial);
}

/// Gives the pure definition an update's loops over Vars, with its other Vars innermost. Does nothing and returns false
/// unless the update has GPU loops, and all of them come from Vars alone.
bool borrow_gpu_loops(const ir::Function& func, const ir::Definition& update) {
  std::set<std::string> vars = {Halide::Var::outermost().name()};
  std::vector<ir::Dim> loops;
  for (int d = 0; d < func.dimensions(); ++d) {
    const auto* variable = update.args()[d].as<ir::Variable>();
    if (variable && variable->name == func.args()[d]) {
      vars.insert(variable->name);
    } else {
      loops.push_back({func.args()[d], ir::ForType::Serial, Halide::DeviceAPI::None, ir::DimType::PureVar});
    }
  }
  std::vector<ir::Split> splits;
  for (ir::Split split : update.schedule().splits()) {
    if (split.split_type == ir::Split::FuseVars) {
      if (vars.contains(split.inner) != vars.contains(split.outer)) return false;
      if (vars.contains(split.inner)) vars.insert(split.old_var);
    }
    if (!vars.contains(split.old_var)) continue;
    vars.insert({split.outer, split.inner});
    split.tail = Halide::TailStrategy::GuardWithIf;
    splits.push_back(split);
  }
  for (const ir::Dim& loop : update.schedule().dims()) {
    if (vars.contains(loop.var)) {
      loops.push_back(loop);
    } else if (is_gpu_loop(loop.for_type)) {
      return false;
    }
  }
  if (std::ranges::none_of(loops, is_gpu_loop, &ir::Dim::for_type)) return false;
  ir::Definition pure = func.definition();
  pure.schedule().splits() = splits;
  pure.schedule().dims() = loops;
  return true;
}

}  // namespace

void zero_undefined(const FuncGraph& graph) {
  Rewriter to_zero([](const Expr& expr) { return ir::is_undef(expr) ? zero_of(expr.type()) : Expr(); });
  for (const ir::Function& func : graph.funcs) {
    if (graph.is_output(func) || !starts_undefined(func)) continue;
    for (const ir::Definition& update : func.updates()) {
      if (!lacks_schedule(func) || borrow_gpu_loops(func, update)) break;
    }
    for (ir::Definition branch : branches_of(func.definition())) {
      for (Expr& value : branch.values()) value = to_zero.mutate(value);
    }
  }
}

}  // namespace weft
