#include "dsl/graph/ops/reductions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph {

using Halide::Expr;

Types infer_reduction(const TensorType& input, DType type, Attributes& attrs) {
  Dims every_axis;
  for (std::int64_t axis = 0; axis < std::ssize(input.shape); ++axis) every_axis.emplace_back(axis);
  std::vector<std::size_t> axes = normal_axes(attrs, "axes", input, every_axis);
  if (axes.empty() && !input.shape.empty())
    throw Error(Error::bad_argument, "the attribute axes is empty", "leave it out to reduce all axes");
  std::ranges::sort(axes);
  attrs["axes"] = Dims(axes.begin(), axes.end());

  if (attrs.contains("initial")) {
    if (!is_float(input.type)) fail("the attribute initial is only for floats, but got {}", to_string(input));
    normal_double(attrs, "initial", 0);
  }
  const bool keepdims = normal_bool(attrs, "keepdims", false);
  Dims shape;
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) {
      shape.push_back(input.shape[axis]);
    } else if (keepdims) {
      shape.emplace_back(1);
    }
  }
  return {{type, std::move(shape)}};
}

IndexMap read_reduced_axes(const TypedNode& node) {
  Coordinates coordinates = same_coordinates(node.output.shape.size());
  const bool keepdims = attr<bool>(node.attrs, "keepdims");
  for (const int axis : axes_attr(node.attrs, "axes")) {
    if (!keepdims) coordinates.emplace(coordinates.begin() + axis);
    coordinates[axis] = coordinate::All();
  }
  return {0, coordinates};
}

Value call_reduction(const Op& op, const Value& x, const std::vector<int>& axes, bool keepdims) {
  Attributes attrs = listing("axes", axes);
  attrs["keepdims"] = keepdims;
  return call(op, {x}, attrs);
}

double initial_or(const Attributes& attrs, double identity) {
  return attrs.contains("initial") ? attr<double>(attrs, "initial") : identity;
}

Tensor terms_in_rows(const Tensor& input, const Attributes& attrs) {
  const std::vector<int> axes = axes_attr(attrs, "axes");
  std::vector<int> order;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return input.permute(order);
}

double greatest_of(std::span<const double> terms, double initial) {
  const auto greater = [](double a, double b) { return a == b && std::signbit(b) ? a : max_or_nan(a, b); };
  return std::accumulate(terms.begin(), terms.end(), initial, greater);
}

Expr element_as_term(const Expr& element, const Expr& /*position*/, const Halide::Type& type) {
  return ops::convert(type, element);
}

Expr total_as_result(const Expr& total, const Expr& /*count*/) { return total; }

bool never_decomposed(Builder& /*builder*/, const Node& /*node*/) { return false; }

ops::Reducer combine_by_sum(const Halide::Type& type, bool /*orders_zeros*/) { return ops::summing(type); }

ops::Reducer combine_by_product(const Halide::Type& type, bool /*orders_zeros*/) {
  return {ops::constant(type, 1), ops::mul};
}

ops::Reducer combine_by_max(const Halide::Type& type, bool orders_zeros) {
  return {ops::maximising(type).identity, orders_zeros && type.is_float() ? ops::max_with_ordered_zeros : ops::max};
}

}  // namespace weft::graph
