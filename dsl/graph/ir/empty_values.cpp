#include "dsl/graph/ir/empty_values.h"

#include <fmt/format.h>

#include <cmath>

#include "dsl/graph/ops/reductions.h"

namespace weft::graph {
namespace {

bool has_finite_identity(Combiner* combiner) {
  const Halide::Expr identity = combiner(Halide::Float(32), /*orders_zeros=*/false).identity;
  return std::isfinite(Halide::Internal::as_const_float(identity).value());
}

}  // namespace

std::vector<std::pair<Dim, std::string>> extents_that_need_elements(const TypedNode& node) {
  const auto* reduce = node.op.as<Reduce>();
  if (reduce == nullptr) return {};
  const IndexMap map = reduce->reads(node);
  const TensorType& input = node.inputs[map.input];
  std::vector<std::pair<Dim, std::string>> extents;
  for (const int axis : map.axes_with<coordinate::Window>()) {
    extents.emplace_back(
        node.output.shape[map.at<coordinate::Window>(axis).axis],
        fmt::format("a window spans more than axis {} of {} has with its padding", axis, to_string(input)));
  }
  if (has_finite_identity(reduce->combiner) || node.attrs.contains("initial")) return extents;
  for (const int axis : map.axes_with<coordinate::All>()) {
    extents.emplace_back(input.shape[axis], fmt::format("it has no result for no elements, and axis {} of {} is empty",
                                                        axis, to_string(input)));
  }
  return extents;
}

}  // namespace weft::graph
