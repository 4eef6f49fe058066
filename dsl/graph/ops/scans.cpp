#include "dsl/graph/ops/scans.h"

namespace weft::graph {

Types infer_along_axis(const TensorType& input, DType type, Attributes& attrs) {
  // NumPy would flatten the input, and PyTorch and ONNX have no default.
  if (!attrs.contains("axis") && input.shape.size() > 1) fail("the attribute axis is missing");
  normal_axis(attrs, input, 0);
  return {{type, input.shape}};
}

IndexMap read_prefix(const TypedNode& node) {
  const int axis = axis_attr(node.attrs);
  return {0, same_except(node.output.shape.size(), axis, coordinate::Prefix{axis})};
}

std::vector<IndexMap> read_lines(const TypedNode& node) {
  return {{0, same_except(node.output.shape.size(), axis_attr(node.attrs), coordinate::All())}};
}

}  // namespace weft::graph
