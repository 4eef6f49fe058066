#include "dsl/graph/ir/types.h"

#include <algorithm>
#include <ranges>

#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/element_type.h"
#include "runtime/tensor/quotient.h"

namespace weft::graph {
namespace {

DType promote_integers(DType a, DType b) {
  if (is_signed_integer(a) == is_signed_integer(b)) return size_of(a) > size_of(b) ? a : b;
  if (is_signed_integer(b)) std::swap(a, b);
  for (const DType type : {DType::i16, DType::i32, DType::i64}) {
    if (size_of(type) >= size_of(a) && size_of(type) > size_of(b)) return type;
  }
  throw Error(Error::bad_argument, fmt::format("no type holds both {} and {}", to_string(a), to_string(b)),
              "add a cast");
}

}  // namespace

DType promote_pair(DType a, DType b) {
  if (a == b) return a;
  if (a == DType::boolean || b == DType::boolean) return a == DType::boolean ? b : a;
  if (is_integer(a) && is_integer(b)) return promote_integers(a, b);
  if (is_integer(a) || is_integer(b)) return is_integer(a) ? b : a;
  return a == DType::f64 || b == DType::f64 ? DType::f64 : DType::f32;
}

void check_shape(const Dims& shape) {
  if (shape.size() > max_rank) fail("the shape has {} axes, and the limit is {}", shape.size(), max_rank);
  std::int64_t bytes = sizeof(double);
  for (const Dim& dim : shape) {
    const auto extent = dim.constant();
    if (extent ? *extent < 0 : is_never_negative(-1 - dim, 0)) {
      fail("the shape {} has a negative extent, {}", describe_dims(shape), to_string(dim));
    }
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent.value_or(1), 1), &bytes)) {
      fail("the shape {} is too large: its size overflows 64 bits", describe_dims(shape));
    }
  }
}

void check_tensor(const Tensor& tensor) {
  check_shape(type_of(tensor).shape);
  if (!tensor.data() && tensor.size() > 0) fail("the tensor has no memory");
}

DType type_named(const std::string& name) {
  std::optional<DType> type = parse_dtype(name);
  if (!type) type = find_type(&ElementType::numpy, name);
  if (!type) {
    std::vector<std::string> names;
    for (const ElementType& row : element_types() | std::views::reverse) names.emplace_back(row.name);
    throw Error(Error::bad_argument, fmt::format("unknown type {:?}", name), suggest(name, names, "types"));
  }
  return *type;
}

bool is_never_negative(const Dim& dim, std::int64_t least_symbol) {
  const Dim::Terms terms = dim.terms();
  const auto falls = [](const auto& term) { return !term.first.empty() && term.second < 0; };
  if (std::ranges::none_of(terms, falls)) {
    DimValues least;
    for (const std::string& symbol : dim.symbols()) least[symbol] = least_symbol;
    return dim.evaluate(least) >= 0;
  }
  // A quotient q = a//d has a - (d - 1) <= d*q <= a. So d times the size has a lower bound with one quotient fewer, and
  // the size, being whole, is not negative if that bound is more than -d. Quotients that are subtracted go first.
  for (const bool is_subtracted : {true, false}) {
    for (const auto& [factors, coefficient] : terms) {
      if (factors.size() != 1 || (coefficient < 0) != is_subtracted) continue;
      const std::optional<Quotient> quotient = as_quotient(factors[0]);
      if (!quotient) continue;
      const auto& [a, d] = *quotient;
      const Dim bound = (dim - Dim(factors[0]) * coefficient) * d + (is_subtracted ? a : a - (d - 1)) * coefficient;
      return is_never_negative(bound + (d - 1), least_symbol);
    }
  }
  return false;
}

std::optional<Dims> broadcast(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  auto extent = result.rbegin();
  for (auto other = shorter.rbegin(); other != shorter.rend(); ++other, ++extent) {
    if (*extent == *other || other->constant() == 1) continue;
    if (extent->constant() != 1) return std::nullopt;
    *extent = *other;
  }
  return result;
}

DType promote(Types::const_iterator begin, Types::const_iterator end) {
  DType tensors = DType::boolean, scalars = DType::boolean;
  for (; begin != end; ++begin) {
    DType& so_far = begin->shape.empty() ? scalars : tensors;
    so_far = promote_pair(so_far, begin->type);
  }
  const bool yields = is_integer(scalars) && is_integer(tensors) && (size_of(scalars) < 8 || tensors == DType::u64);
  return is_float(tensors) || yields ? tensors : promote_pair(tensors, scalars);
}

Dims leading(const Dims& shape, std::size_t count) {
  return {shape.begin(), shape.end() - std::min(count, shape.size())};
}

std::string describe_dims(const Dims& dims) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + to_string(dim);
  return "[" + text + "]";
}

std::string describe_types(const Types& types) {
  std::string text;
  for (std::size_t i = 0; i < types.size(); ++i) {
    text += (i == 0 ? "" : i + 1 == types.size() ? " and " : ", ") + to_string(types[i]);
  }
  return text;
}

}  // namespace weft::graph
