#include "dsl/kernel/lower/floats/real_arithmetic.h"

#include <cmath>
#include <numbers>

#include "dsl/kernel/lower/floats/exact.h"

namespace weft {
namespace {

/// Splits a float into two parts with half the digits each, so that products of parts need no rounding.
DoubleWord split_digits(const Expr& x) {
  const int cut = fraction_bits(x.type()) / 2 + 1;
  const Expr high = Halide::reinterpret(x.type(), (bits_of(x) >> cut) << cut);
  return {high, x - high};
}

}  // namespace

Expr polynomial(const Expr& x, const std::vector<double>& coefficients) {
  Expr sum = constant_like(x, coefficients[0]);
  for (std::size_t i = 1; i < coefficients.size(); ++i) sum = sum * x + constant_like(x, coefficients[i]);
  return sum;
}

Expr power_series(const Expr& x, int terms_for_f32, int terms_for_f64, const std::function<double(int)>& coefficient) {
  std::vector<double> coefficients;
  for (int n = x.type().bits() == 32 ? terms_for_f32 : terms_for_f64; n-- > 0;) coefficients.push_back(coefficient(n));
  return polynomial(x, coefficients);
}

double inverse_factorial(int n) {
  double factorial = 1;
  for (int i = 2; i <= n; ++i) factorial *= i;
  return 1 / factorial;
}

// Adding a number whose last bit is worth 1 does the rounding, and leaves the result in the low bits of the sum.
Nearest nearest_integer(const Expr& x) {
  const int fraction = fraction_bits(x.type());
  const Expr shifter = constant_like(x, std::ldexp(1.5, fraction));
  const Expr shifted = strict(ir::Call::strict_add, x, shifter), bits = bits_of(shifted);
  const std::uint64_t exponent = exponent_bias(x.type()) + fraction;
  return {strict(ir::Call::strict_sub, shifted, shifter),
          bits - ir::make_const(bits.type(), (2 * exponent + 1) << (fraction - 1))};
}

Normalised normalise(const Expr& x) {
  const int fraction = fraction_bits(x.type()), bias = exponent_bias(x.type());
  const Expr is_denormal = x < constant_like(x, std::ldexp(1, 1 - bias));
  const Expr least = bits_of(constant_like(x, std::numbers::sqrt2 / 2));
  const Expr bits = bits_of(Halide::select(is_denormal, x * constant_like(x, std::ldexp(1, fraction)), x)) +
                    (bits_of(constant_like(x, 1)) - least);
  const Expr exponent = bits >> fraction;
  return {Halide::reinterpret(x.type(), bits - (exponent << fraction) + least) - 1,
          Halide::cast(x.type(), Halide::cast<int>(exponent) - Halide::select(is_denormal, bias + fraction, bias))};
}

DoubleWord exact_sum(const Expr& a, const Expr& b) {
  const Expr sum = a + b, taken = sum - a;
  return {sum, (a - (sum - taken)) + (b - taken)};
}

DoubleWord exact_product(const Expr& a, const Expr& b) {
  const Expr product = a * b;
  const DoubleWord x = split_digits(a), y = split_digits(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

DoubleWord operator+(const DoubleWord& a, const DoubleWord& b) {
  const DoubleWord sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + (a.low + b.low));
}

DoubleWord operator*(const DoubleWord& a, const DoubleWord& b) {
  const DoubleWord product = exact_product(a.high, b.high);
  return {product.high, product.low + (a.high * b.low + a.low * b.high)};
}

}  // namespace weft
