#pragma once

// Integers that vary over a box of iterations. Each axis of the box runs from 0 up to its count. An operation whose
// result is not affine over the whole box says where to cut the box so that it comes nearer to being so.

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace weft {

struct Cut {
  int axis = 0;
  std::int64_t at = 0;
  /// If true, the axis becomes two, of counts `at` and count / `at`. Otherwise the second part starts at `at`.
  bool factors = false;
};

/// base + the sum of slope · position over some axes; or, if it has a `cut`, nothing so simple.
struct Affine {
  struct Term {
    int axis;
    std::int64_t slope;  ///< Never 0.
    std::int64_t count;  ///< At least 2.
  };

  std::int64_t base = 0;
  std::optional<Cut> cut;
  bool guessed = false;  ///< It depends on data, which is taken to be 0. Such a condition is taken to hold.
  int term_count = 0;
  std::array<Term, 8> storage;

  Affine(std::int64_t constant = 0) : base(constant) {}
  static Affine along(const Term& term);
  static Affine guess(std::int64_t constant);

  std::span<const Term> terms() const { return {storage.data(), static_cast<std::size_t>(term_count)}; }
  bool is_constant() const { return !cut && term_count == 0; }
  /// For one that is not constant: a cut towards parts of the box over which it is.
  Affine refined() const;
};

Affine operator+(const Affine& a, const Affine& b);
Affine operator-(const Affine& a, const Affine& b);
Affine operator*(const Affine& a, const Affine& b);
/// These two round as Halide's do.
Affine operator/(const Affine& a, const Affine& b);
Affine operator%(const Affine& a, const Affine& b);

/// Conditions are the constants 0 and 1.
Affine is_negative(const Affine& a);
Affine is_zero(const Affine& a);
Affine minimum(const Affine& a, const Affine& b);
Affine maximum(const Affine& a, const Affine& b);

}  // namespace weft
