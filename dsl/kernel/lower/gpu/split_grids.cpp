#include "dsl/kernel/lower/gpu/split_grids.h"

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/apply/limits.h"

namespace weft {
namespace {

constexpr int most = limits::gpu_blocks_y_and_z;

class GridSplitter : public ir::IRMutator {
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    const bool starts_kernel = is_gpu_loop(loop->for_type) && !in_kernel_;
    const ir::ScopedValue<bool> in_kernel(in_kernel_, in_kernel_ || starts_kernel);
    ir::Stmt result = may_overfill_grid(loop) ? one_range(loop) : ir::IRMutator::visit(loop);
    if (!starts_kernel) return result;
    for (const auto& [name, count] : std::exchange(launches_, {})) {
      result =
          ir::For::make(name, 0, count, ir::ForType::Serial, Halide::Partition::Never, Halide::DeviceAPI::None, result);
    }
    return result;
  }

  /// Halide identifies a grid dimension by the suffix of the loop's name, so the new loop keeps the old one's suffix.
  ir::Stmt one_range(const ir::For* loop) {
    const std::string launch = loop->name + ".launch";
    const std::string block = std::string(loop->name).insert(loop->name.rfind('.'), ".in_launch");
    launches_.emplace_back(launch, (loop->extent - 1) / most + 1);
    const Expr first = ir::Variable::make(Halide::Int(32), launch) * most;
    const ir::Stmt body =
        ir::LetStmt::make(loop->name, first + ir::Variable::make(Halide::Int(32), block), mutate(loop->body));
    return ir::For::make(block, 0, Halide::min(loop->extent - first, most), loop->for_type, loop->partition_policy,
                         loop->device_api, body);
  }

  bool in_kernel_ = false;
  std::vector<std::pair<std::string, Expr>> launches_;  ///< The host's loops around this kernel, with their extents.
};

}  // namespace

bool may_overfill_grid(const ir::For* loop) {
  if (loop->for_type != ir::ForType::GPUBlock || loop->name.ends_with(ir::gpu_block_name(0))) return false;
  return !(ir::constant_integer_bounds(loop->extent) <= most);
}

ir::Stmt split_grids(const ir::Stmt& stmt) { return GridSplitter().mutate(stmt); }

}  // namespace weft
