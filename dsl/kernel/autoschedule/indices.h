#pragma once

// Indices as affine forms of a stage's loops. They are estimates that guide the rules, except that `is_regular` and
// `is_bounded` are never true in error.

#include <cstdint>
#include <string>
#include <vector>

namespace weft::rules {

struct Loop {
  std::string name;  ///< As a schedule spells it.
  double extent = 1;
  bool is_constant = false;  ///< Whether the extent is the same in every call.
  bool is_bounded = false;   ///< Whether a constant bounds it in every call.
  std::int64_t divisor = 1;  ///< Of a symbolic extent in every call.
  bool is_padded = false;    ///< Whether a Func can grow along it without reading past an input.

  bool is_multiple_of(int factor) const {
    return (is_constant ? static_cast<std::int64_t>(extent) : divisor) % factor == 0;
  }
};

/// Σ slope · loop + offset, for each offset from `low` to `high`.
struct Index {
  static constexpr double far = 1e12;

  std::vector<double> slopes;
  std::uint64_t used = 0;  ///< A bit for each loop on which it depends, even by way of data.
  double low = 0, high = 0;
  bool is_regular = true;  ///< Whether a box of constant size reads a range of constant size.
  bool is_bounded = true;  ///< Whether a constant bounds that size.

  /// Is just one of `count` loops.
  static Index of_loop(std::size_t count, int loop);
  /// May be anywhere.
  static Index whole(std::size_t count, std::uint64_t used = 0);

  double spread() const { return high - low; }
  bool uses(int loop) const { return loop >= 0 && (used >> loop & 1) != 0; }
  bool has_slope() const;
  /// Whether it is this loop plus offsets that do not depend on data.
  bool follows(int loop) const;
};

/// One for each dimension of what is read.
using Indices = std::vector<Index>;

Indices identity(std::size_t dimensions, std::size_t loops);
bool uses(const Indices& indices, int loop);
bool have_same_slopes(const Indices& a, const Indices& b);

/// The least that covers both.
Index hull(const Index& a, const Index& b);
Indices hull(const Indices& a, const Indices& b);

/// Puts the `count` loops of an outer stage in place of an inner one's. `point` gives the inner stage's dimensions,
/// and its reductions run over their whole ranges.
Indices composed(const Indices& inner, const Indices& point, const std::vector<Loop>& reductions, std::size_t count);

}  // namespace weft::rules
