#include "dsl/lower/zero_undefined.h"

#include <algorithm>

#include "dsl/algorithm/undefined_values.h"

namespace weft {
namespace {

bool is_kernel(const ir::Definition& stage) {
  return std::ranges::count(stage.schedule().dims(), ir::ForType::GPUBlock, &ir::Dim::for_type) > 0;
}

/// A stage that stored nothing needed no schedule, and would now bring its Func to the host.
bool needs_kernel(const ir::Function& func) {
  const ir::StageSchedule& own = func.definition().schedule();
  const auto is_serial = [](const ir::Dim& loop) { return loop.for_type == ir::ForType::Serial; };
  return std::ranges::all_of(func.values(), ir::is_undef) && own.splits().empty() &&
         std::ranges::all_of(own.dims(), is_serial) && std::ranges::any_of(func.updates(), is_kernel);
}

void give_kernel(const ir::Function& func) {
  constexpr int threads = 128, grid_dimensions = 3;
  const std::vector<ir::Dim> loops = func.definition().schedule().dims();
  Halide::Func stage(func);
  if (func.dimensions() == 0) stage.gpu_single_thread();
  for (int d = 0; d < std::min(func.dimensions(), grid_dimensions); ++d) {
    const Halide::Var loop(loops[d].var);
    if (d == 0) {
      stage.gpu_tile(loop, Halide::Var("zero_thread"), threads, Halide::TailStrategy::GuardWithIf);
    } else {
      stage.gpu_blocks(loop);
    }
  }
}

}  // namespace

void zero_undefined(const FuncGraph& graph) {
  Rewriter to_zero([](const Expr& expr) { return ir::is_undef(expr) ? ir::make_zero(expr.type()) : Expr(); });
  for (const ir::Function& func : graph.funcs) {
    if (graph.is_output(func) || !starts_undefined(func)) continue;
    if (needs_kernel(func)) give_kernel(func);
    for (ir::Definition branch : branches_of(func.definition())) {
      for (Expr& value : branch.values()) value = to_zero.mutate(value);
    }
  }
}

}  // namespace weft
