#pragma once

#include <weft/tensor.h>

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// The value of each symbolic dimension in one call.
using DimValues = std::map<std::string, std::int64_t>;

/// An extent, a stride or an offset: a whole number, or a polynomial such as `2*tokens + 1` in symbols and in quotients
/// that round down, such as `(height + 1)//2`. A symbol stands for 0 or more. Arithmetic that overflows is an Error.
///
/// Dims are kept in a normal form, and `==` compares those. So equal Dims have equal values, and two without quotients
/// that always have equal values are equal. Some identities are not seen: `n//2 + (n + 1)//2` is not equal to `n`.
class Dim {
 public:
  /// The coefficient, never 0, of each product of factors. A product's factors are sorted, and may be none. A factor is
  /// a symbol's name, or the whole text of a quotient. `Dim(factor)` reads either.
  using Terms = std::map<std::vector<std::string>, std::int64_t>;

  Dim(std::int64_t value = 0) : whole_(value) {}
  /// Reads what `to_string` writes, such as "2*batch*tokens + 1" or "(height + 1)//2", by Python's rules.
  explicit Dim(std::string_view text);

  std::optional<std::int64_t> constant() const;
  /// Its name, if it is one symbol and no more.
  std::optional<std::string> symbol() const;
  /// All the symbols that it depends on, those inside quotients included.
  std::set<std::string> symbols() const;
  Terms terms() const;
  /// Throws if a symbol has no value.
  std::int64_t evaluate(const DimValues& values) const;
  /// The quotient, if the division is exact whatever the symbols' values.
  std::optional<Dim> divided_by(const Dim& divisor) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim floor_div(const Dim& dividend, const Dim& divisor);
  /// The order is for maps, and is not that of size.
  auto operator<=>(const Dim&) const = default;

 private:
  class Parser;
  static Dim of(Terms terms);

  // Apart, so that a number needs no memory of its own.
  std::int64_t whole_ = 0;
  Terms symbolic_;
};

/// The quotient rounded down. The divisor must be a positive number, or else divide the dividend exactly.
Dim floor_div(const Dim& dividend, const Dim& divisor);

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
