#include <algorithm>

#include "dsl/kernel/autoschedule/gpu_loops.h"

namespace weft::rules {
namespace {

/// Returns the loops inside a block, innermost first, with `terms` just inside the threads.
std::vector<std::string> cut(Draft& draft, Chain& calls, const Grid& grid, const std::string& x, const std::string& y,
                             const std::string& terms) {
  std::vector<std::string> order, threads;
  for (const auto& [loop, each] : {std::pair(x, grid.x), std::pair(y, grid.y)}) {
    calls.add("split", loop, loop, threads.emplace_back(draft.part_of(loop, "i")), each.threads * each.own);
    calls.add("split", threads.back(), threads.back(), order.emplace_back(draft.part_of(loop, "v")), each.own);
    calls.add(loop == x ? "vectorize" : "unroll", order.back());
  }
  calls.add("gpu_threads", threads);
  order.insert(order.end(), {terms, threads[0], threads[1]});
  return order;
}

void write_operand(Draft& draft, const Node& product, const Read& call, int x, const Grid& grid, int steps) {
  const Node& operand = draft[call.node];
  const auto follows_terms = [&](const Index& index) { return index.follows(product.rank()); };
  const auto k = static_cast<int>(std::ranges::find_if(call.indices, follows_terms) - call.indices.begin());
  const Cut& cut = call.indices[operand.innermost].follows(x) ? grid.x : grid.y;
  const auto side = [&](int d) { return d == k ? steps : cut.threads * cut.own; };
  const auto name = [&](int d) { return operand.dimensions[d].name; };
  // Threads copy along the operand's memory. Where that is along the terms, padding keeps their stores in different
  // banks.
  const Stage& copy = operand.stages[0];
  const bool is_transposed = access_cost(draft.outline, operand, copy, k) - gather_cost <
                             access_cost(draft.outline, operand, copy, operand.innermost) - 1;
  const auto [first, second] = is_transposed ? std::pair(k, operand.innermost) : std::pair(operand.innermost, k);
  draft.forms.include(operand.binding);
  Chain& calls = draft.loops.on(operand.name).add("compute_at", product.name, product.stages[1].reductions[0].name);
  calls.add(storage_order(operand)).add("bound_storage", name(k), steps);
  calls.add("bound_storage", name(operand.innermost), side(operand.innermost) + (is_transposed ? 4 : 0));
  const std::string tx = draft.outline.new_name("tx"), ty = draft.outline.new_name("ty"),
                    pass = draft.outline.new_name("pass");
  calls.add("tile", name(first), name(second), tx, ty, side(first), side(second), "GuardWithIf")
      .add("vectorize", tx, 4);
  calls.add("fuse", tx, ty, pass).add("split", pass, pass, tx, grid.across * grid.down, "GuardWithIf");
  calls.add("split", tx, ty, tx, grid.across)
      .add("reorder", pass, tx, ty)
      .add("unroll", pass)
      .add("gpu_threads", tx, ty);
}

}  // namespace

void write_block_product(Draft& draft, const Chain& calls, const Node& node, int x, int y, const Grid& grid) {
  const std::string &across = node.dimensions[x].name, &down = node.dimensions[y].name;
  const std::string &k = node.stages[1].reductions[0].name, step = draft.part_of(k, "i");
  const int steps = draft.size(node, "steps", {8, 16, 32}, 16);
  Chain& pure = draft.loops.on(node.name).add(calls).add("store_in", "Register");
  pure.add("bound_storage", across, grid.x.threads * grid.x.own)
      .add("bound_storage", down, grid.y.threads * grid.y.own);
  for (int d = 0; d < node.rank(); ++d) {
    if (d != x && d != y) pure.add("bound_extent", node.dimensions[d].name, 1);
  }
  pure.add("reorder", cut(draft, pure, grid, across, down, ""), across, down);
  Chain& update = draft.loops.on(update_of(node.name)).add("split", k, k, step, steps);
  update.add("reorder", cut(draft, update, grid, across, down, step), k, across, down).add("unroll", step);
  for (const Read& call : node.stages[1].calls) {
    if (draft[call.node].kind == Node::Kind::panel) write_operand(draft, node, call, x, grid, steps);
  }
}

}  // namespace weft::rules
