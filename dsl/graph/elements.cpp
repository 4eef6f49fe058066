#include "dsl/graph/elements.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "runtime/element.h"
#include "runtime/fail.h"

namespace weft::graph {

std::vector<double> load_elements(const Tensor& tensor) {
  const Tensor dense = tensor.to(Device::cpu).dense();
  std::vector<double> values(dense.size());
  load_as_double(dense.type(), dense.data(), values.data(), values.size());
  return values;
}

double convert(double value, DType type) {
  using Limits = std::numeric_limits<std::int32_t>;
  switch (type) {
    case DType::f64: return value;
    case DType::boolean: return value != 0;
    case DType::i32: return std::isnan(value) ? 0 : std::clamp<double>(std::trunc(value), Limits::min(), Limits::max());
    default: return static_cast<float>(value);
  }
}

void store_elements(std::vector<double> values, const Tensor& to) {
  for (double& value : values) value = convert(value, to.type());
  store_from_double(to.type(), values.data(), to.data(), values.size());
}

Tensor narrow_integers(const Tensor& tensor) {
  if (tensor.type() != DType::i64) return tensor;
  const Tensor dense = tensor.dense();
  for (const std::int64_t value : std::span(dense.data<const std::int64_t>(), dense.size())) {
    if (!std::in_range<std::int32_t>(value)) fail("it holds {}, but a graph's integers must fit in i32", value);
  }
  return dense.to(DType::i32);
}

Tensor broadcast_view(const Tensor& tensor, const Shape& shape) {
  Shape strides(shape.size(), 0);
  const std::size_t added = shape.size() - tensor.rank();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] != 1) strides[added + axis] = tensor.strides()[axis];
  }
  return Tensor::wrap(tensor.data(), tensor.type(), shape, strides);
}

AroundAxis around_axis(const Shape& shape, std::int64_t axis) {
  AroundAxis result;
  for (std::int64_t i = 0; i < std::ssize(shape); ++i) {
    (i < axis ? result.outer : i == axis ? result.extent : result.inner) *= shape[i];
  }
  return result;
}

}  // namespace weft::graph
