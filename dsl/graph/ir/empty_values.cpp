#include "dsl/graph/ir/empty_values.h"

#include <fmt/format.h>

#include "dsl/graph/ops/reductions.h"

namespace weft::graph {

std::vector<std::pair<Dim, std::string>> extents_that_need_elements(const TypedNode& node) {
  const auto* reduce = node.op.as<Reduce>();
  if (reduce == nullptr || reduce->combiner == combine_by_sum || node.attrs.contains("initial")) return {};
  const IndexMap map = reduce->reads(node);
  const TensorType& input = node.inputs[map.input];
  std::vector<std::pair<Dim, std::string>> extents;
  for (const int axis : map.axes_with<coordinate::All>()) {
    extents.emplace_back(input.shape[axis], fmt::format("it has no result for no elements, and axis {} of {} is empty",
                                                        axis, to_string(input)));
  }
  return extents;
}

}  // namespace weft::graph
