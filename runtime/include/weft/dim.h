#pragma once

#include <weft/tensor.h>

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// The value of each symbolic dimension in one call.
using DimValues = std::map<std::string, std::int64_t>;

/// An extent, a stride or an offset: a whole number, or a polynomial in symbols such as `2*tokens + 1`.
/// Two are equal if they are equal whatever the symbols' values. Arithmetic that overflows is an Error.
class Dim {
 public:
  /// The coefficient, never 0, of each product of symbols. A product's symbols are sorted, and may be none.
  using Terms = std::map<std::vector<std::string>, std::int64_t>;

  Dim(std::int64_t value = 0) : whole_(value) {}
  /// Reads what `to_string` writes, such as "tokens" or "2*batch*tokens + 1".
  explicit Dim(std::string_view text);

  std::optional<std::int64_t> constant() const;
  /// Its name, if it is one symbol and no more.
  std::optional<std::string> symbol() const;
  Terms terms() const;
  /// Throws if a symbol has no value.
  std::int64_t evaluate(const DimValues& values) const;
  /// The quotient, if the division is exact whatever the symbols' values.
  std::optional<Dim> divided_by(const Dim& divisor) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  /// The order is for maps, and is not that of size.
  auto operator<=>(const Dim&) const = default;

 private:
  static Dim of(Terms terms);

  // Apart, so that a number needs no memory of its own.
  std::int64_t whole_ = 0;
  Terms symbolic_;
};

/// In NumPy's order: the outermost first.
using Dims = std::vector<Dim>;

struct TensorType {
  DType type = DType::f32;
  Dims shape;

  bool operator==(const TensorType&) const = default;
};

TensorType type_of(const Tensor& tensor);
Dim product(const Dims& dims);
Shape evaluate(const Dims& dims, const DimValues& values);

std::string to_string(const Dim& dim);
/// As in "f32[tokens, 128]".
std::string to_string(const TensorType& type);

}  // namespace weft
