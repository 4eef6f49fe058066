// The polynomials are minimax fits, each good to about one unit in the last place on its range.

#include "dsl/kernel/lower/floats/float_math.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "dsl/kernel/lower/floats/exact.h"
#include "dsl/kernel/lower/floats/exponentials.h"
#include "dsl/kernel/lower/floats/real_arithmetic.h"

namespace weft {
namespace {

using Halide::reinterpret;
using Halide::select;

constexpr float infinity = std::numeric_limits<float>::infinity();

Expr power_of_two(const Expr& exponent) { return reinterpret<float>((exponent + 127) << 23); }

Expr exp_of(const Expr& unclamped, bool fast) {
  // With the constant first, min and max let a NaN through.
  const Expr x = ir::Max::make(Expr(fast ? -87.5f : -104.0f), ir::Min::make(Expr(89.0f), unclamped));
  const auto [k, exponent_bits] = nearest_integer(x * std::numbers::log2e_v<float>);
  const Expr exponent = reinterpret<int>(exponent_bits);
  const Expr r = x - k * 0.693359375f + k * 2.12194440e-4f;  // ln 2 in two parts, the first product exact.
  const Expr mantissa =
      1.0f + (r + r * r * polynomial(r, {0.00138146121f, 0.00836871801f, 0.041668388f, 0.166665206f, 0.499999934f}));
  // 2^k alone would overflow before the result does, so the mantissa is doubled first, in strict arithmetic.
  if (fast) {
    const Expr doubled = strict(ir::Call::strict_add, mantissa, mantissa);
    return strict(ir::Call::strict_mul, doubled, power_of_two(exponent - 1));
  }
  // The power of two is applied as two factors, so that the result can be denormal or infinite.
  return mantissa * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

// Two short polynomials, and special values that are added rather than selected, keep the chain of dependences short.
Expr log_of(const Expr& x) {
  const auto [f, k] = normalise(x);
  const Expr square = f * f;
  const Expr odd = polynomial(square, {-0.143075839f, -0.16570504f, -0.250017554f, -0.499999911f});
  const Expr even = polynomial(square, {0.0873472989f, 0.149180397f, 0.199620664f, 0.333339512f, 1.0f});
  const Expr special = select(0.0f < x, select(x < infinity, 0.0f, x), x == 0.0f, -infinity, NAN);
  return f * (f * odd + even) + (k * std::numbers::ln2_v<float> + special);
}

Expr tanh_of(const Expr& x, bool fast) {
  const Expr size = Halide::abs(x);
  const Expr square = x * x;
  const Expr small =
      size + size * square * polynomial(square, {0.017256863f, -0.0530528974f, 0.133259866f, -0.333331484f});
  const Expr large = 1.0f - 2.0f / (exp_of(2.0f * ir::Min::make(Expr(10.0f), size), fast) + 1.0f);
  return with_sign_of(select(size < 0.5f, small, large), x);
}

}  // namespace

Expr expand_erf(const Expr& x) {
  const Expr size = ir::Min::make(Expr(4.0f), Halide::abs(x));
  const Expr small = size * polynomial(size * size, {-0.000563136486f, 0.00491753801f, -0.0267113003f, 0.112801797f,
                                                     -0.376123261f, 1.12837912f});
  const Expr log_erfc =
      polynomial(size, {-0.00115043569f, 0.0147782325f, -0.0886345378f, -0.654488373f, -1.11743892f, -0.00267156904f});
  return with_sign_of(select(1.0f < size, 1.0f - Halide::exp(log_erfc), small), x);
}

Expr expand_rational_erf(const Expr& x) {
  const Expr size = ir::Min::make(Expr(5.0f), Halide::abs(x));  // The fit ends near 4, and is well past 1 by 5.
  const Expr square = size * size;
  const Expr above =
      polynomial(square, {2.04602588e-06f, 0.000284844165f, 0.00377257168f, 0.0527693667f, 0.190594241f, 1.12837911f});
  const Expr below =
      polynomial(square, {3.80477941e-05f, 0.00116386323f, 0.0149832414f, 0.114182927f, 0.502242446f, 1.0f});
  return with_sign_of(ir::Min::make(Expr(1.0f), size * above / below), x);
}

Expr expand_math(const std::string& name, const std::vector<Expr>& args, bool fast) {
  if (name == "exp_f32") return exp_of(args[0], fast);
  if (name == "log_f32") return log_of(args[0]);
  if (name == "pow_f32") return signed_power(exp_of(log_of(Halide::abs(args[0])) * args[1], fast), args[0], args[1]);
  if (name == "tanh_f32") return tanh_of(args[0], fast);
  return {};
}

}  // namespace weft
