#pragma once

// Piecewise affine integers over a box of loop iterations, each axis of which runs from 0 up to its count. When the
// result of an operation such as min or division is not affine over the whole box, it carries a Cut instead. The caller
// splits the box there and evaluates each part again.

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace weft {

struct Cut {
  int axis = 0;
  std::int64_t at = 0;
  /// If true, the axis is factored into two, with counts `at` and count / `at`. Otherwise it is split at `at`.
  bool factors = false;
};

/// The value base + Σ slope · position. If `cut` is set, the value is not affine and the other fields mean nothing.
struct Affine {
  struct Term {
    int axis;
    std::int64_t slope;  ///< Never 0.
    std::int64_t count;  ///< At least 2.
  };

  std::int64_t base = 0;
  std::optional<Cut> cut;
  bool guessed = false;  ///< The value depends on data, which is assumed to be 0. Such a condition is assumed true.
  int term_count = 0;
  std::array<Term, 8> storage;

  Affine(std::int64_t constant = 0) : base(constant) {}
  static Affine along(const Term& term);
  static Affine guess(std::int64_t constant);

  std::span<const Term> terms() const { return {storage.data(), static_cast<std::size_t>(term_count)}; }
  bool is_constant() const { return !cut && term_count == 0; }
  /// For a value that is not constant, returns a cut that leads towards parts of the box where it is.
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
