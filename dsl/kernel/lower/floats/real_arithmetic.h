#pragma once

// What Weft's math functions are built from. Each works in the type of its operands, which is f32 or f64.

#include <functional>
#include <vector>

#include "dsl/kernel/algorithm/float_bits.h"

namespace weft {

/// Evaluates a polynomial by Horner's rule. The coefficient of the highest power comes first.
Expr polynomial(const Expr& x, const std::vector<double>& coefficients);

/// The sum of coefficient(n)·xⁿ over as many terms as the type of `x` needs, which is one of the two counts.
Expr power_series(const Expr& x, int terms_for_f32, int terms_for_f64, const std::function<double(int n)>& coefficient);

double inverse_factorial(int n);

/// A small float rounded to the nearest integer, both as a float and as unsigned bits. It is computed without a
/// conversion to an integer, which would be undefined for a NaN.
struct Nearest {
  Expr real, bits;
};
Nearest nearest_integer(const Expr& x);

/// A positive number as (1 + f)·2^k, where 1 + f is from √½ to √2. Both are finite for any x.
struct Normalised {
  Expr f, k;
};
Normalised normalise(const Expr& x);

/// A number held as the sum of two floats, which has twice the precision of one.
struct DoubleWord {
  Expr high, low;
};

/// The error-free transformations TwoSum and TwoProduct.
DoubleWord exact_sum(const Expr& a, const Expr& b);
DoubleWord exact_product(const Expr& a, const Expr& b);

DoubleWord operator+(const DoubleWord& a, const DoubleWord& b);
DoubleWord operator*(const DoubleWord& a, const DoubleWord& b);

}  // namespace weft
