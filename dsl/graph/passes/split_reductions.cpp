#include "dsl/graph/passes/split_reductions.h"

#include <algorithm>

#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/target_traits.h"

namespace weft::graph {
namespace {

/// The number of parts into which to cut an axis, so that a reduction has work for all the CPU's cores. On a GPU,
/// the kernel's schedule does that.
std::int64_t parts_for(const Dims& shape, const std::vector<int>& axes, const Dim& extent, const Target& target) {
  if (target.api() != Target::Api::cpu) return 1;
  const double size = typical(shape);
  double results = size;
  for (const int axis : axes) results /= typical(shape[axis]);
  const double side_by_side = results * lanes_of(shape, axes, target);
  constexpr double wanted = 1 << 10;
  if (size < 1 << 20 || side_by_side * 8 > wanted || !extent.constant()) return 1;
  std::int64_t parts = std::min<std::int64_t>(wanted / side_by_side, *extent.constant() / 16);
  while (parts > 1 && *extent.constant() % parts != 0) --parts;
  return parts < 4 ? 1 : parts;
}

/// The outermost reduced axis that can be cut, and its number of parts.
std::pair<int, std::int64_t> find_cut(const Dims& shape, const std::vector<int>& axes, const Target& target) {
  if (shape.size() == max_rank) return {0, 1};
  for (const int axis : axes) {
    if (const std::int64_t parts = parts_for(shape, axes, shape[axis], target); parts > 1) return {axis, parts};
  }
  return {0, 1};
}

}  // namespace

std::string add_split_reduction(GraphRewriter& out, const std::string& op, const std::string& value,
                                const std::vector<int>& axes, const Target& target, const Attributes& last) {
  const auto reduce = [&](const std::string& input, const Dims& which, Attributes attrs) {
    attrs["axes"] = which;
    attrs["keepdims"] = true;
    return out.builder().add(op, {input}, std::move(attrs));
  };
  auto [type, shape] = out.builder().type_of(value);
  const auto [cut, parts] = find_cut(shape, axes, target);
  if (parts == 1) return reduce(value, Dims(axes.begin(), axes.end()), last);
  shape[cut] = *shape[cut].divided_by(parts);
  shape.insert(shape.begin() + cut, parts);
  Dims within;
  for (const int axis : axes) within.emplace_back(axis < cut ? axis : axis + 1);
  return reduce(reduce(out.reshape(out.cast(value, compute_type(type)), shape), within, {}), {cut}, last);
}

PassResult split_reductions(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    const auto* reduce = op_of(node).as<Reduce>();
    if (reduce == nullptr || !reduce->can_split) return false;
    const std::vector<int> axes = axes_attr(node, "axes");
    if (find_cut(graph.type_of(node.inputs[0]).shape, axes, target).second == 1) return false;
    out.define_output(node, add_split_reduction(out, node.op, node.inputs[0], axes, target, node.attrs));
    return true;
  });
}

}  // namespace weft::graph
