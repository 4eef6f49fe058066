#include "dsl/graph/ir/elements.h"

#include <algorithm>
#include <cmath>

#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft::graph {
namespace {

/// Converts an integer to a double by rounding to odd: the last bit kept is set if any dropped bit was. Rounding that
/// to a narrower float gives what rounding the integer directly would.
double rounded_to_odd(Whole value) {
  constexpr Whole last_bit = 1 << 11;
  Whole size = value < 0 ? -value : value;
  if (size >> 53 != 0 && size % last_bit != 0) size = (size - size % last_bit) | last_bit;
  return static_cast<double>(value < 0 ? -size : size);
}

}  // namespace

std::vector<double> load_elements(const Tensor& tensor) {
  const Tensor dense = tensor.to(Device::cpu).dense();
  std::vector<double> values(dense.size());
  load_as_double(dense.type(), dense.data(), values.data(), values.size());
  return values;
}

std::vector<Whole> load_wholes(const Tensor& tensor) {
  const Tensor dense = tensor.to(Device::cpu).dense();
  std::vector<std::int64_t> words(dense.size());
  load_as_integer(dense.type(), dense.data(), words.data(), words.size());
  std::vector<Whole> values(words.size());
  std::ranges::transform(words, values.begin(), [&](std::int64_t word) {
    return dense.type() == DType::u64 ? Whole{static_cast<std::uint64_t>(word)} : Whole{word};
  });
  return values;
}

void store_elements(const std::vector<double>& values, const Tensor& to) {
  if (!is_integer(to.type())) return store_from_double(to.type(), values.data(), to.data(), values.size());
  // The store saturates, and takes NaN to 0.
  std::vector<double> truncated(values.size());
  std::ranges::transform(values, truncated.begin(), [](double value) { return std::trunc(value); });
  store_from_double(to.type(), truncated.data(), to.data(), truncated.size());
}

void store_elements(const std::vector<Whole>& values, const Tensor& to) {
  if (is_integer(to.type())) {
    return with_word_type(to.type(), [&]<class Word>(Word) {
      std::ranges::transform(values, to.data<Word>(), [](Whole value) { return static_cast<Word>(value); });
    });
  }
  std::vector<double> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), [&](Whole value) {
    return to.type() == DType::f64 ? static_cast<double>(value) : rounded_to_odd(value);
  });
  store_elements(numbers, to);
}

void cast_elements(const Tensor& from, const Tensor& to) {
  is_float(from.type()) ? store_elements(load_elements(from), to) : store_elements(load_wholes(from), to);
}

Tensor cast_to(const Tensor& tensor, DType type) {
  if (tensor.type() == type) return tensor;
  const Tensor result(type, tensor.shape());
  cast_elements(tensor, result);
  return result;
}

bool holds(DType type, Whole value) {
  const Whole count = Whole{1} << (type == DType::boolean ? 1 : 8 * size_of(type));
  return is_signed_integer(type) ? value >= -count / 2 && value < count / 2 : value >= 0 && value < count;
}

bool holds(DType type, double value) {
  return std::abs(value) < 0x1p64 && value == std::trunc(value) && holds(type, static_cast<Whole>(value));
}

Tensor exactly_as(const Tensor& tensor, DType type) {
  const auto check = [&](const auto& values) {
    for (const auto value : values) {
      if (!holds(type, value)) fail("the value {} is not of type {}", value, to_string(type));
    }
  };
  if (!is_float(type) && type != tensor.type()) {
    is_float(tensor.type()) ? check(load_elements(tensor)) : check(load_wholes(tensor));
  }
  return cast_to(tensor, type);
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
