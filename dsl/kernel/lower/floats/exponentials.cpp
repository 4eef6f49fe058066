#include "dsl/kernel/lower/floats/exponentials.h"

#include <cmath>
#include <numbers>

#include "dsl/kernel/lower/floats/real_arithmetic.h"

namespace weft {
namespace {

using Halide::abs;
using Halide::cast;
using Halide::reinterpret;
using Halide::select;

/// ln 2 in the type of x, split so that the high part's product with any exponent is exact.
DoubleWord ln2_like(const Expr& x) {
  if (x.type().bits() == 32) return {0.693359375F, -2.12194440e-4F};
  return {Expr(0x1.62e42feep-1), Expr(1.9082149292705877e-10)};
}

/// exp(x)·2^scale, which overflows or underflows only if that product does.
Expr scaled_exp(const DoubleWord& x, int scale) {
  const Halide::Type type = x.high.type();
  const int fraction = fraction_bits(type), bias = exponent_bias(type);
  const Expr limit = ir::make_const(type, (bias + fraction + 3) * std::numbers::ln2);
  // With the constant first, min and max let a NaN through.
  const Expr high = ir::Max::make(0 - limit, ir::Min::make(limit, x.high));
  const Expr low = ir::is_const_zero(x.low) ? x.low : select(abs(x.high) < limit, x.low, 0);
  const Nearest k = nearest_integer(high * ir::make_const(type, std::numbers::log2e));
  const DoubleWord ln2 = ln2_like(high), r = exact_sum(high - k.real * ln2.high, low - k.real * ln2.low);
  const Expr curve = r.high * r.high * power_series(r.high, 6, 12, [](int n) { return inverse_factorial(n + 2); });
  const Expr mantissa = 1 + (r.high + (r.low + curve));
  // The power of two is applied as two factors, so that the result can be denormal or infinite.
  const Expr exponent = k.bits + ir::make_const(k.bits.type(), scale);
  const Expr half = cast(exponent.type(), cast(type.with_code(Halide::Type::Int), exponent) >> 1);
  const auto power_of_two = [&](const Expr& n) { return reinterpret(type, (n + bias) << fraction); };
  return mantissa * power_of_two(half) * power_of_two(exponent - half);
}

Expr scaled_exp(const Expr& x, int scale) { return scaled_exp({x, constant_like(x, 0)}, scale); }

/// Gives `value` where x is positive and finite, and log's special values elsewhere.
Expr with_ends_of_log(const Expr& value, const Expr& x) {
  const Expr beyond = select(x == 0, constant_like(x, -HUGE_VAL), x < 0, constant_like(x, NAN), x);
  return select(x > 0 && x < constant_like(x, HUGE_VAL), value, beyond);
}

/// log(1 + x), right for a small x too. The quotient makes up for the rounding of 1 + x.
Expr log_of_one_plus(const Expr& x) {
  const DoubleWord sum = exact_sum(constant_like(x, 1), x);
  return precise_log(sum.high) + select(sum.high < constant_like(x, HUGE_VAL), sum.low / sum.high, 0);
}

/// The common part of asinh and acosh: log(1 + excess), or log(2·size) where size is so large that the two round alike.
Expr inverse_hyperbolic(const Expr& size, const Expr& excess) {
  const Expr is_large = size > constant_like(size, std::ldexp(4, fraction_bits(size.type()) / 2));
  return log_of_one_plus(select(is_large, size - 1, excess)) +
         select(is_large, constant_like(size, std::numbers::ln2), 0);
}

/// For |x| up to 1.
Expr sinh_series(const Expr& x) {
  return x + x * (x * x * power_series(x * x, 5, 9, [](int n) { return inverse_factorial(2 * n + 3); }));
}

}  // namespace

Expr precise_exp(const Expr& x) { return scaled_exp(x, 0); }

// With s = f/(2 + f), log(1 + f) is 2·atanh(s). It is arranged so that rounding touches only the terms after f.
Expr precise_log(const Expr& x) {
  const auto [f, k] = normalise(x);
  const Expr s = f / (2 + f), half_square = f * f * 0.5F;
  const Expr rest = s * s * power_series(s * s, 4, 10, [](int n) { return 2.0 / (2 * n + 3); });
  const DoubleWord ln2 = ln2_like(x);
  return with_ends_of_log(k * ln2.high + (f - (half_square - (s * (half_square + rest) + k * ln2.low))), x);
}

Expr signed_power(const Expr& magnitude, const Expr& x, const Expr& y) {
  const Expr size = abs(x), has_no_root = x < 0 && size < constant_like(x, HUGE_VAL);
  // Strict tests of a constant are not folded, and would be redone for every vector.
  if (const auto power = ir::as_const_float(y); power && std::isfinite(*power) && *power != 0) {
    if (std::floor(*power) != *power) return select(has_no_root, constant_like(x, NAN), magnitude);
    return std::fmod(*power, 2) == 0 ? magnitude : with_sign_of(magnitude, x);
  }
  const Expr result = select(y == 0 || size == 1, constant_like(x, 1), magnitude);
  const Expr whole = Halide::floor(y) == y;
  const Expr odd = whole && Halide::floor(y * 0.5F) != y * 0.5F;
  return select(has_no_root && !whole, constant_like(x, NAN), odd, with_sign_of(result, x), result);
}

// exp magnifies the error of y·log(x) by up to 700, so the logarithm is computed in double-word arithmetic.
Expr precise_pow(const Expr& x, const Expr& y) {
  const Expr zero = constant_like(x, 0);
  const auto [f, k] = normalise(abs(x));
  const DoubleWord divisor = exact_sum(constant_like(x, 2), f);
  const Expr quotient = f / divisor.high;
  const DoubleWord back = DoubleWord{quotient, zero} * divisor;
  const DoubleWord s{quotient, (f - back.high - back.low) / divisor.high}, square = s * s;
  const Expr rest = square.high * power_series(square.high, 0, 11, [](int n) { return 2.0 / (2 * n + 5); });
  const DoubleWord two_thirds{Expr(2.0 / 3), Expr(0x1.5555555555555p-55)};
  const DoubleWord series = DoubleWord{2 * s.high, 2 * s.low} + s * square * (two_thirds + DoubleWord{rest, zero});
  const DoubleWord ln2 = ln2_like(x), logarithm = DoubleWord{k * ln2.high, k * ln2.low} + series;
  const DoubleWord exponent = DoubleWord{with_ends_of_log(logarithm.high, abs(x)), logarithm.low} * DoubleWord{y, zero};
  return signed_power(scaled_exp({exponent.high, exponent.low}, 0), x, y);
}

Expr precise_sinh(const Expr& x) {
  const Expr size = abs(x), half = scaled_exp(size, -1);
  return with_sign_of(select(size < 1, sinh_series(size), half - 0.25F / half), x);
}

Expr precise_cosh(const Expr& x) {
  const Expr half = scaled_exp(abs(x), -1);
  return half + 0.25F / half;
}

Expr precise_tanh(const Expr& x) {
  const Expr size = abs(x), sinh = sinh_series(size);
  return with_sign_of(select(size < 1, sinh / Halide::sqrt(1 + sinh * sinh), 1 - 2 / (precise_exp(2 * size) + 1)), x);
}

Expr precise_asinh(const Expr& x) {
  const Expr size = abs(x);
  return with_sign_of(inverse_hyperbolic(size, size + x * x / (1 + Halide::sqrt(1 + x * x))), x);
}

Expr precise_acosh(const Expr& x) {
  const Expr past = x - 1;
  return select(x < 1, constant_like(x, NAN), inverse_hyperbolic(x, past + Halide::sqrt(2 * past + past * past)));
}

Expr precise_atanh(const Expr& x) {
  const Expr size = abs(x);
  return select(size > 1, constant_like(x, NAN), with_sign_of(0.5F * log_of_one_plus(2 * size / (1 - size)), x));
}

// Up to 1 this is Taylor's series. From there to 6 the polynomial is a Chebyshev fit of erfc(x)·exp(x²).
Expr precise_erf(const Expr& x) {
  const Expr size = ir::Min::make(Expr(6.0), abs(x)), square = size * size;
  const Expr small =
      size + size * power_series(square, 0, 19, [](int n) {
               if (n == 0) return 0.12837916709551257;  // 2/√π − 1
               return (n % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi * inverse_factorial(n) / (2 * n + 1);
             });
  const Expr fit =
      polynomial((size - 2.5F) / (size + 2.5F),
                 {8.134380709229634e-08, -1.5625258507743158e-06, -2.2842173094341345e-06, 7.48480117852628e-06,
                  1.8609712314617464e-05, -3.4172229273553035e-05, -0.00012887649615317198, 0.00022837955896605415,
                  0.0008759154019168855, -0.002642365927759658, -0.0039937011641469865, 0.0399225390747838,
                  -0.12503305237885554, 0.251713193217456, -0.3717367339489732, 0.21080636406114356});
  return with_sign_of(select(size < 1, small, 1 - fit * precise_exp(0 - square)), x);
}

}  // namespace weft
