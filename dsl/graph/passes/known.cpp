#include "dsl/graph/passes/known.h"

#include <algorithm>
#include <array>

#include <cmath>
#include <numeric>
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/index_map.h"
#include "dsl/graph/passes/orders.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/element_type.h"

namespace weft::graph {

bool all_elements(const Tensor& tensor, const std::function<bool(double value, std::int64_t position)>& holds) {
  if (tensor.size() == 0) return true;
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
    return dims && !is_static(*dims);
  });
}

std::vector<Tensor> views_of(const Graph& graph, const Node& node, const Tensor& input) {
  const Strided source{0, Dims(input.strides().begin(), input.strides().end())};
  const auto owner = std::make_shared<Tensor>(input);
  Types types;
  for (const std::string& output : node.outputs) types.push_back(graph.type_of(output));
  std::vector<Tensor> views;
  // The input may be one that a pass has put in the place of the graph's.
  for (const IndexMap& map : index_maps({op_of(node), node.attrs, {type_of(input)}, types[0]})) {
    const Shape shape = evaluate(types[map.output].shape, {});
    if (std::holds_alternative<RowMajor>(map.rule)) {
      views.push_back(shape == input.shape() ? input : input.dense().reshape(shape));
      continue;
    }
    const std::optional<Strided> view = strided_view(map, source, shape.size());
    if (!view) return interpret_node(node, {input.to(Device::cpu).dense()}, types);
    std::byte* first =
        input.data<std::byte>() + view->offset.evaluate({}) * static_cast<std::int64_t>(size_of(input.type()));
    views.push_back(Tensor::wrap(first, input.type(), shape, evaluate(view->strides, {}), input.device(), owner));
  }
  return views;
}

std::optional<Tensor> scaled(const Tensor& weight, int axis, const Tensor& gain) {
  Order order = unmoved(weight.rank());
  std::ranges::stable_sort(order, std::greater(), [&](int a) { return weight.strides()[a]; });
  const Order back = inverse(order);

  const Tensor source = weight.to(Device::cpu).permute(order).dense();
  const Tensor result(source.type(), source.shape());
  const Tensor factors = gain.to(Device::cpu).to(DType::f64).dense();
  const std::int64_t length = source.shape().back();
  const bool along_rows = back[axis] + 1 == source.rank();
  const double smallest = is_narrow_float(source.type()) ? 0 : float_format(source.type()).smallest_normal;
  std::vector<double> row(length);
  for (std::int64_t start = 0; start < source.size(); start += length) {
    const std::size_t offset = start * size_of(source.type());
    const double* factor = factors.data<double>() + start / result.strides()[back[axis]] % factors.size();
    load_as_double(source.type(), source.data<char>() + offset, row.data(), length);
    for (std::int64_t i = 0; i < length; ++i) {
      const double by = factor[along_rows ? i : 0];
      if (row[i] != 0 && by != 0 && std::abs(row[i] * by) < smallest) return std::nullopt;
      row[i] *= by;
    }
    store_from_double(result.type(), row.data(), result.data<char>() + offset, length);
    load_as_double(result.type(), result.data<char>() + offset, row.data(), length);
    if (!std::ranges::all_of(row, [](double value) { return std::isfinite(value); })) return std::nullopt;
  }
  return result.permute(back);
}

}  // namespace weft::graph
