#include "runtime/tensor/scalar.h"

#include <cstdint>
#include <cstring>

namespace weft {
namespace {

template <class T>
T load(const Tensor& scalar) {
  T value;
  std::memcpy(&value, scalar.data(), sizeof value);
  return value;
}

/// A double does not hold every 64-bit integer.
long double exact_value(const Tensor& scalar) {
  if (scalar.type() == DType::i64) return load<std::int64_t>(scalar);
  if (scalar.type() == DType::u64) return load<std::uint64_t>(scalar);
  return scalar.get({});
}

}  // namespace

Tensor make_scalar(DType type, double value) {
  Tensor scalar(type, {});
  scalar.set({}, value);
  return scalar;
}

std::optional<Tensor> convert_scalar(const Tensor& scalar, DType type) {
  Tensor converted = scalar.to(type);
  if (!is_float(type) && exact_value(converted) != exact_value(scalar)) return std::nullopt;
  return converted;
}

}  // namespace weft
