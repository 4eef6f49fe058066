#include "dsl/graph/passes/known.h"

#include <algorithm>
#include <array>

#include "dsl/graph/ops/op_table.h"
#include "runtime/tensor/element.h"

namespace weft::graph {

bool all_elements(const Tensor& tensor, const std::function<bool(double value, std::int64_t position)>& holds) {
  // Most tensors fail at once, which saves the copy of a strided weight.
  if (tensor.device() == Device::cpu && !holds(tensor.get(Shape(tensor.rank(), 0)), 0)) return false;
  const Tensor dense = tensor.to(Device::cpu).dense();
  std::array<double, 256> block;
  for (std::int64_t start = 0; start < dense.size(); start += std::ssize(block)) {
    const std::int64_t count = std::min(std::ssize(block), dense.size() - start);
    load_as_double(dense.type(), dense.data<char>() + start * size_of(dense.type()), block.data(), count);
    for (std::int64_t i = 0; i < count; ++i) {
      if (!holds(block[i], start + i)) return false;
    }
  }
  return true;
}

bool has_symbols(const Node& node) {
  return std::ranges::any_of(node.attrs, [](const auto& named) {
    const Dims* dims = std::get_if<Dims>(&named.second);
    return dims && !std::ranges::all_of(*dims, [](const Dim& dim) { return dim.constant().has_value(); });
  });
}

std::vector<Tensor> views_of(const Graph& graph, const Node& node, const Tensor& input) {
  const Shape shape = evaluate(graph.type_of(node.outputs[0]).shape, {});
  if (node.op == "reshape") return {shape == input.shape() ? input : input.dense().reshape(shape)};
  if (node.op == "transpose") return {input.permute(axes_attr(node, "perm"))};

  const int axis = static_cast<int>(attr<std::int64_t>(node, "axis"));
  if (node.op == "slice") {
    const Tensor first = input.slice(axis, *attr<Dims>(node, "start")[0].constant(), 1);
    Shape strides = input.strides();
    if (shape[axis] > 1) strides[axis] *= attr<std::int64_t>(node, "step");
    return {Tensor::wrap(first.data(), input.type(), shape, strides, input.device(), std::make_shared<Tensor>(input))};
  }
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : evaluate(attr<Dims>(node, "sizes"), {})) {
    parts.push_back(input.slice(axis, start, size));
    start += size;
  }
  return parts;
}

}  // namespace weft::graph
