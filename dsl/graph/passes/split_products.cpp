#include <algorithm>
#include <limits>
#include <optional>

#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "dsl/graph/passes/target_traits.h"

namespace weft::graph {
namespace {

constexpr std::int64_t part = tensor_core_k_part;

/// Adds a product in f32 for each part of k, and the sum of those. Returns that sum, or nothing if the parts would not
/// run on tensor cores.
std::optional<std::string> add_product_in_parts(Builder& builder, const std::string& a, const std::string& b,
                                                const Target& target) {
  const TensorType left = builder.type_of(a), right = builder.type_of(b);
  if (std::min(left.shape.size(), right.shape.size()) < 2) return std::nullopt;
  const std::int64_t depth = *left.shape.back().constant(), parts = depth / part;
  const auto batched = [&](TensorType type) {
    type.shape.insert(type.shape.end() - 2, parts);
    return type;
  };
  if (std::max(left.shape.size(), right.shape.size()) == max_rank ||
      !suits_tensor_cores(batched(left), batched(right), target)) {
    return std::nullopt;
  }
  // Operands that broadcast against each other could give more partial results than a tensor may hold.
  const double results = typical(left.shape) / depth * typical(right.shape) / depth;
  if (results * parts > std::numeric_limits<std::int32_t>::max()) return std::nullopt;

  const auto slice = [&](const std::string& value, std::int64_t axis, std::int64_t start, std::int64_t stop) {
    return builder.add("slice", {value}, {{"axis", axis}, {"start", Dims{start}}, {"stop", Dims{stop}}});
  };
  const auto cut = [&](const std::string& value, std::int64_t axis) {
    Dims shape = builder.type_of(value).shape;
    shape.end()[axis] = part;
    shape.insert(shape.end() + axis, parts);
    return builder.add("reshape", {slice(value, axis, 0, parts * part)}, {{"shape", shape}});
  };
  const Attributes in_f32 = {{"type", to_string(DType::f32)}};
  const std::string lefts =
      builder.add("transpose", {cut(a, -1)}, {{"dim0", std::int64_t{-3}}, {"dim1", std::int64_t{-2}}});
  const std::string products = builder.add("matmul", {lefts, cut(b, -2)}, in_f32);
  std::string sum = builder.add("sum", {products}, {{"axes", Dims{-3}}});
  if (parts * part == depth) return sum;
  const std::string left_rest = slice(a, -1, parts * part, depth), right_rest = slice(b, -2, parts * part, depth);
  return builder.add("add", {sum, builder.add("matmul", {left_rest, right_rest}, in_f32)});
}

}  // namespace

PassResult split_products(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    if (!is_op(node, builtin::matmul) || !is_too_long_for_tensor_cores(graph.type_of(node.inputs[0]).shape.back()) ||
        size_of(graph.type_of(node.inputs[0]).type) == 1)
      return false;
    const auto sum = add_product_in_parts(out.builder(), node.inputs[0], node.inputs[1], target);
    if (sum) out.define_output(node, *sum);
    return sum.has_value();
  });
}

}  // namespace weft::graph
