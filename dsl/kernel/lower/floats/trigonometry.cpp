#include "dsl/kernel/lower/floats/trigonometry.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "dsl/kernel/lower/floats/real_arithmetic.h"

namespace weft {
namespace {

using Halide::abs;
using Halide::cast;
using Halide::select;

/// The binary digits of π/4 after the point.
constexpr std::array<std::uint32_t, 5> quarter_pi = {0xC90FDAA2, 0x2168C234, 0xC4C6628B, 0x80DC1CD1, 0x29024E08};

/// The binary digits of 2/π, after one word for its integer part.
constexpr std::array<std::uint32_t, 38> two_over_pi = {
    0x00000000, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB,
    0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E, 0xE88235F5,
    0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B, 0xBDF9283B, 0x1FF897FF,
    0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7, 0x4F463F66, 0x9E5FEA2D, 0x7527BAC7,
    0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08, 0x56033046};

/// What `count` digits of π/2 are worth, starting from its digit `first`.
Expr part_of_half_pi(const Expr& like, int first, int count) {
  double value = 0;
  for (int i = first; i < first + count; ++i) value += std::ldexp((quarter_pi.at(i / 32) >> (31 - i % 32)) & 1, -i);
  return constant_like(like, value);
}

int half_digits(const Expr& x) { return (fraction_bits(x.type()) + 1) / 2; }

/// A range-reduced angle: a number of right angles, of which only the low two bits count, plus at most about π/4.
struct Reduced {
  Expr quadrant;
  DoubleWord rest;
};

/// Cody and Waite's method, for a size below 2^half_digits. Its first three products are then exact.
Reduced reduce_small(const Expr& size) {
  const int step = half_digits(size);
  const Nearest k = nearest_integer(size * constant_like(size, 2 * std::numbers::inv_pi));
  const auto multiple = [&](int part, int digits) { return k.real * part_of_half_pi(size, part * step, digits); };
  const DoubleWord rest = exact_sum(size - multiple(0, step) - multiple(1, step), 0 - multiple(2, step));
  return {cast<std::uint32_t>(k.bits), exact_sum(rest.high, rest.low - multiple(3, 2 * step))};
}

/// `count` words of 2/π from any bit position in its table, least significant first. Selects replace a table lookup.
std::vector<Expr> window_of_two_over_pi(const Expr& position, int last_position, int count) {
  std::vector<Expr> words(two_over_pi.begin(), two_over_pi.end());
  for (int jump = std::bit_floor<unsigned>(last_position / 32); jump > 0; jump /= 2) {
    for (int i = 0; i < count + jump; ++i) words[i] = select((position & (32 * jump)) != 0, words[i + jump], words[i]);
  }
  std::vector<Expr> window;
  for (int i = count; i-- > 0;) {
    const Expr pair = (cast<std::uint64_t>(words[i]) << 32) | cast<std::uint64_t>(words[i + 1]);
    window.push_back(cast<std::uint32_t>(pair >> cast<std::uint64_t>(32 - (position & 31))));
  }
  return window;
}

/// Payne and Hanek's method, for any larger size. The digits of 2/π before a certain one add only whole turns, so the
/// mantissa is multiplied, as an integer, by a window of those that follow.
Reduced reduce_large(const Expr& size) {
  const int fraction = fraction_bits(size.type()), bias = exponent_bias(size.type());
  const int mantissa_words = size.type().bits() / 32, count = 3 * mantissa_words;
  const Expr bits = bits_of(size), exponent = bits >> fraction, mantissa = bits - ((exponent - 1) << fraction);
  const std::vector<Expr> window =
      window_of_two_over_pi(cast<std::uint32_t>(exponent) - (bias + fraction - 30), bias - fraction + 30, count);
  std::vector<Expr> product(count, Expr(0U));
  for (int i = 0; i < mantissa_words; ++i) {
    const Expr factor = cast<std::uint64_t>(cast<std::uint32_t>(i == 0 ? mantissa : mantissa >> 32));
    Expr carry = ir::make_zero(factor.type());
    for (int j = i; j < count; ++j) {
      const Expr sum = factor * cast<std::uint64_t>(window[j - i]) + cast<std::uint64_t>(product[j]) + carry;
      product[j] = cast<std::uint32_t>(sum);
      carry = sum >> 32;
    }
  }
  // The first two bits are the quadrant. Adding a half rounds it, and the sum of the pieces takes that half off again.
  const Expr quadrant = (product.back() + (1 << 29)) >> 30;
  product.back() = (product.back() + (1 << 29)) & 0x3FFFFFFF;
  const int piece_bits = size.type().bits() / 2;
  DoubleWord turns{constant_like(size, -0.5), constant_like(size, 0)};
  for (int end = piece_bits; end <= 5 * piece_bits; end += piece_bits) {
    const Expr& word = product[count - 1 - (end - 1) / 32];
    const Expr piece = piece_bits == 32 ? word : cast<int>((word >> (end % 32)) & 0xFFFF);
    const DoubleWord sum =
        exact_sum(turns.high, cast(size.type(), piece) * constant_like(size, std::ldexp(1, 2 - end)));
    turns = {sum.high, turns.low + sum.low};
  }
  const DoubleWord half_pi{part_of_half_pi(size, 0, fraction + 1), part_of_half_pi(size, fraction + 1, fraction + 1)};
  const DoubleWord rest = exact_sum(turns.high, turns.low) * half_pi;
  // Infinity has no sine, and size − size is then NaN.
  return {quadrant, exact_sum(rest.high + (size - size), rest.low)};
}

double alternating_inverse_factorial(int n) { return (n / 2 % 2 == 0 ? 1 : -1) * inverse_factorial(n); }

Expr sine_of(const DoubleWord& r) {
  const Expr square = r.high * r.high;
  const Expr series = power_series(square, 4, 8, [](int n) { return alternating_inverse_factorial(2 * n + 3); });
  return r.high + (r.high * square * series + r.low * (1 - square * 0.5F));
}

Expr cosine_of(const DoubleWord& r) {
  const Expr square = r.high * r.high;
  const Expr series = power_series(square, 4, 7, [](int n) { return alternating_inverse_factorial(2 * n + 4); });
  const Expr half = square * 0.5F, rounded = 1 - half;
  return rounded + ((1 - rounded - half) + (square * square * series - r.high * r.low));
}

Expr negated_if(const Expr& condition, const Expr& x) { return select(condition, x * -1, x); }

Expr sine_in(const Expr& quadrant, const DoubleWord& rest) {
  return negated_if((quadrant & 2) != 0, select((quadrant & 1) != 0, cosine_of(rest), sine_of(rest)));
}

/// Applies `function` to the range-reduced |x|.
Expr of_reduced(const Expr& x, const std::function<Expr(const Reduced&)>& function) {
  const Expr size = abs(x), is_large = size >= constant_like(x, std::ldexp(1, half_digits(x)));
  const Reduced small = reduce_small(size), large = reduce_large(size);
  const Reduced either{
      select(is_large, large.quadrant, small.quadrant),
      {select(is_large, large.rest.high, small.rest.high), select(is_large, large.rest.low, small.rest.low)}};
  return ir::Call::make(x.type(), ir::Call::if_then_else, {is_large, function(either), function(small)},
                        ir::Call::PureIntrinsic);
}

Expr cosine_from_sine(const Expr& sine) { return Halide::sqrt((1 - sine) * (1 + sine)); }

}  // namespace

Expr precise_sin(const Expr& x) {
  return of_reduced(x, [&](const Reduced& r) { return negated_if(sign_bit(x) != 0, sine_in(r.quadrant, r.rest)); });
}

Expr precise_cos(const Expr& x) {
  return of_reduced(x, [](const Reduced& r) { return sine_in(r.quadrant + 1, r.rest); });
}

Expr precise_tan(const Expr& x) {
  return of_reduced(x, [&](const Reduced& r) {
    const Expr odd = (r.quadrant & 1) != 0, sine = sine_of(r.rest), cosine = cosine_of(r.rest);
    return negated_if(sign_bit(x) != 0, select(odd, cosine * -1, sine) / select(odd, sine, cosine));
  });
}

// The angle is a number of eighths of a turn and a rest, whose tangent is at most tan(π/8).
Expr precise_atan2(const Expr& y, const Expr& x) {
  const Expr steep = abs(x) < abs(y), rise = select(steep, abs(x), abs(y)), run = select(steep, abs(y), abs(x));
  const Expr slope = select(rise == run, select(run == 0, run, 1), rise / run);
  const Expr far = slope > constant_like(x, std::numbers::sqrt2 - 1), t = select(far, (slope - 1) / (slope + 1), slope);
  Expr rest =
      t + t * (t * t * power_series(t * t, 8, 19, [](int n) { return (n % 2 == 0 ? -1.0 : 1.0) / (2 * n + 3); }));
  Expr eighths = select(far, constant_like(x, 1), 0);
  for (const auto& [mirrored, about] : {std::pair(steep, 2), std::pair(sign_bit(x) != 0, 4)}) {
    eighths = select(mirrored, about - eighths, eighths);
    rest = negated_if(mirrored, rest);
  }
  const int digits = fraction_bits(x.type()) - 1;
  const Expr right_angles = eighths * 0.5F;
  return with_sign_of(
      right_angles * part_of_half_pi(x, 0, digits) + (rest + right_angles * part_of_half_pi(x, digits, digits)), y);
}

Expr precise_atan(const Expr& x) { return precise_atan2(x, constant_like(x, 1)); }
Expr precise_asin(const Expr& x) { return precise_atan2(x, cosine_from_sine(x)); }
Expr precise_acos(const Expr& x) { return precise_atan2(cosine_from_sine(x), x); }

}  // namespace weft
