#include "dsl/kernel/window/launch.h"

#include <ranges>

#include "dsl/kernel/window/borders.h"
#include "dsl/kernel/window/walk.h"

namespace weft::window {
namespace {

/// A block is one warp. All that depends on its place is then uniform, and it waits for no other warp to finish.
ir::Stmt kernel(const Plan& plan, const FuncGraph& graph, const Halide::Type& index_type, Alignment alignment) {
  const Request& request = plan.request;
  const std::string prefix = request.func + (alignment == Alignment::aligned ? ".s0.aligned" : ".s0.shifted");
  const std::string tile = prefix + ir::gpu_block_name(0), strip = prefix + ir::gpu_block_name(1);
  const std::string plane = prefix + ir::gpu_block_name(2), thread = prefix + ir::gpu_thread_name(0);
  const Tiling tiling = plan.tiling(alignment);

  Code code;
  const Expr left =
      code.let(plan.first_column() + (variable(tile) * tiling.storing_lanes - tiling.first_lane) * request.columns);
  const Expr right = left + lanes * request.columns - 1;
  const Expr first = code.let(plan.range(down).min + variable(strip) * request.rows);
  const Expr last = code.let(first + min(request.rows - 1, plan.range(down).max - first));
  const Expr column = code.let(left + variable(thread) * request.columns);
  const Expr stores =
      code.let(Halide::cast<std::uint32_t>(variable(thread) - tiling.first_lane) < tiling.storing_lanes);

  // The rows that a strip needs of any stage lie within this distance of it.
  const Timeline timeline(plan.chain);
  int reach = timeline.warm_up;
  for (const Timeline::Entry& stage : timeline.stages) reach = std::max(reach, timeline.warm_up + std::abs(stage.lead));
  Expr is_clear = is_within_borders(plan.chain, {ir::Interval(left / plan.channels, right / plan.channels),
                                                 ir::Interval(first - reach, last + reach)});
  for (const Row& row : plan.loads | std::views::values)
    is_clear = is_clear && is_inside(row, plan, left, right, alignment);
  is_clear = is_clear && left >= plan.first_column() && right < plan.first_column() + plan.column_count();
  const Lane inner{plan, graph, index_type, alignment, false, column},
      at_edge{plan, graph, index_type, alignment, true, column};
  ir::Stmt inside = walk(inner, plan.chain, Direction::downwards, first, last, stores);
  // If every other strip walks upwards, two strips read the rows that they share at about the same time, and the second
  // finds them in the L2 cache.
  if (timeline.has_thick_halo()) {
    inside = ir::IfThenElse::make(variable(strip) % 2 == 0, inside,
                                  walk(inner, plan.chain, Direction::upwards, first, last, stores));
  }
  code.add(ir::IfThenElse::make(is_clear, inside,
                                walk(at_edge, with_borders(plan.chain), Direction::downwards, first, last, stores)));

  ir::Stmt body = code.finish();
  const std::vector<int> outer = plan.outer_dimensions();
  Expr rest = variable(plane);
  for (const int d : outer) {
    const Buffer::Dimension& dimension = plan.results[0].dimensions[d];
    body = ir::LetStmt::make(outer_name(d), dimension.min + (d == outer.back() ? rest : rest % dimension.extent), body);
    rest /= dimension.extent;
  }
  const auto loop = [&](const std::string& name, const Expr& extent, ir::ForType type) {
    body = ir::For::make(name, 0, ir::simplify(extent), type, Halide::Partition::Never, Halide::DeviceAPI::CUDA, body);
  };
  loop(thread, lanes, ir::ForType::GPUThread);
  loop(tile, tiling.tiles, ir::ForType::GPUBlock);
  loop(strip, plan.strips(), ir::ForType::GPUBlock);
  loop(plane, plan.planes(), ir::ForType::GPUBlock);
  return body;
}

}  // namespace

ir::Stmt launch(const Plan& plan, const FuncGraph& graph, const Halide::Type& index_type, const Expr& misfit) {
  Code host;
  Plan own = plan;
  own.request.rows = host.let(ir::simplify(plan.request.rows));
  const Expr is_aligned = plan.is_aligned();
  const auto kernel_for = [&](Alignment alignment) { return kernel(own, graph, index_type, alignment); };
  host.add(ir::AssertStmt::make(ir::simplify(plan.fits()), misfit));
  host.add(ir::is_const_one(is_aligned)
               ? kernel_for(Alignment::aligned)
               : ir::IfThenElse::make(is_aligned, kernel_for(Alignment::aligned), kernel_for(Alignment::shifted)));
  Expr has_points = ir::const_true();
  for (const Buffer::Dimension& dimension : plan.results[0].dimensions) has_points = has_points && dimension.extent > 0;

  Code code;
  std::map<std::string, Expr> fields;
  code.add(Rewriter([&](const Expr& expr) {
             Expr asked = ask_buffer(expr);
             if (!asked.defined()) return asked;
             Expr& field = fields[expr.as<ir::Variable>()->name];
             return field = field.defined() ? field : code.let(asked);
           }).mutate(ir::IfThenElse::make(has_points, host.finish())));
  return code.finish();
}

ir::Stmt replace_stand_in(const ir::Stmt& lowered, const std::string& func, const ir::Stmt& launch) {
  struct Replacer : ir::IRMutator {
    std::string prefix;
    ir::Stmt launch;
    using ir::IRMutator::visit;
    ir::Stmt visit(const ir::For* loop) override {
      if (loop->for_type != ir::ForType::GPUBlock) return ir::IRMutator::visit(loop);
      return loop->name.starts_with(prefix) ? launch : loop;
    }
  } replacer;
  replacer.prefix = func + ".s0.";
  replacer.launch = launch;
  return replacer.mutate(lowered);
}

}  // namespace weft::window
