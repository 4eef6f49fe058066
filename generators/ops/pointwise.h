#pragma once

// Operands are f32, f64, integers or bools, all of one type. Halide's own operators differ where a comment says so.

#include <Halide.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace weft::ops {

using Halide::Expr;

inline Expr constant(const Halide::Type& type, double value) { return Halide::Internal::make_const(type, value); }

/// Halide assumes that an i32 or an i64 never overflows, so integers are computed unsigned, which wraps.
template <class Operation>
Expr wrapping(const Expr& a, const Expr& b, const Operation& operation) {
  if (a.type().is_float()) return operation(a, b);
  const Halide::Type word = Halide::UInt(a.type().is_bool() ? 32 : a.type().bits());
  const Expr result = operation(Halide::cast(word, a), Halide::cast(word, b));
  return a.type().is_bool() ? result != 0 : Halide::cast(a.type(), result);
}

inline Expr add(const Expr& a, const Expr& b) { return wrapping(a, b, std::plus()); }
inline Expr sub(const Expr& a, const Expr& b) { return wrapping(a, b, std::minus()); }
inline Expr mul(const Expr& a, const Expr& b) { return wrapping(a, b, std::multiplies()); }
inline Expr div(const Expr& a, const Expr& b) { return a / b; }

/// Unlike 0 - x, this turns 0 into -0.
inline Expr neg(const Expr& x) { return mul(x, Halide::Internal::make_const(x.type(), -1)); }

/// A distance that is negative, or is not less than the width, shifts every bit out.
inline Expr shifted(const Expr& a, const Expr& b, bool to_left) {
  const Halide::Type word = Halide::UInt(std::max(a.type().bits(), 8));
  const Expr x = Halide::cast(to_left || a.type().is_bool() ? word : a.type(), a), distance = Halide::cast(word, b);
  const auto known = Halide::Internal::as_const_uint(distance);
  const bool loses_all = known && *known >= static_cast<unsigned>(word.bits());
  const Expr result = loses_all ? (x.type().is_int() ? x >> (word.bits() - 1) : constant(word, 0))
                      : to_left ? x << distance
                                : x >> distance;
  return a.type().is_bool() ? result != 0 : Halide::cast(a.type(), result);
}
inline Expr shift_left(const Expr& a, const Expr& b) { return shifted(a, b, true); }
inline Expr shift_right(const Expr& a, const Expr& b) { return shifted(a, b, false); }

inline Expr exp(const Expr& x) { return Halide::exp(x); }
inline Expr sqrt(const Expr& x) { return Halide::sqrt(x); }
inline Expr rsqrt(const Expr& x) { return 1 / Halide::sqrt(x); }
inline Expr tanh(const Expr& x) { return Halide::tanh(x); }
inline Expr sin(const Expr& x) { return Halide::sin(x); }
inline Expr cos(const Expr& x) { return Halide::cos(x); }

/// Halide has no erf of an f64. Weft compiles this call to the math library's.
inline Expr erf(const Expr& x) {
  using Halide::Internal::Call;
  return x.type().bits() == 64 ? Call::make(x.type(), "erf_f64", {x}, Call::PureExtern) : Halide::erf(x);
}

/// Halide cannot order bools.
inline Expr ordered(const Expr& x) { return x.type().is_bool() ? Halide::cast<int>(x) : x; }
inline Expr eq(const Expr& a, const Expr& b) { return ordered(a) == ordered(b); }
inline Expr ne(const Expr& a, const Expr& b) { return ordered(a) != ordered(b); }
inline Expr lt(const Expr& a, const Expr& b) { return ordered(a) < ordered(b); }
inline Expr le(const Expr& a, const Expr& b) { return ordered(a) <= ordered(b); }
inline Expr gt(const Expr& a, const Expr& b) { return lt(b, a); }
inline Expr ge(const Expr& a, const Expr& b) { return le(b, a); }

inline Expr select(const Expr& condition, const Expr& a, const Expr& b) { return Halide::select(condition, a, b); }

/// A NaN on either side wins.
inline Expr max(const Expr& a, const Expr& b) {
  if (a.type().is_bool()) return a || b;
  return a.type().is_float() ? Halide::select(b < a || ne(a, a), a, b) : Halide::max(a, b);
}

/// The greater float, where -0 is below +0, so that the order of the terms does not matter. Equal floats differ at most
/// in their sign bit.
inline Expr max_with_ordered_zeros(const Expr& a, const Expr& b) {
  const Halide::Type bits = Halide::UInt(a.type().bits());
  const Expr common = Halide::reinterpret(a.type(), Halide::reinterpret(bits, a) & Halide::reinterpret(bits, b));
  return Halide::select(eq(a, b), common, ops::max(a, b));
}

/// A cast that is defined for every value: an integer wraps, and a float saturates as an integer, where NaN is 0.
inline Expr convert(const Halide::Type& type, const Expr& value) {
  if (value.type() == type) return value;
  const auto is_narrow_float = [](const Halide::Type& of) { return of.is_float() && of.bits() <= 16; };
  const Expr x = is_narrow_float(value.type()) ? Halide::cast<float>(value) : value;
  if (type.is_bool()) return x != 0;
  // Going through f32 must not cause double rounding. An i32 that f32 would round overflows an f16 anyway.
  const bool may_go_through_f32 =
      x.type().bits() <= 16 || (x.type().bits() == 32 && (x.type().is_float() || !type.is_bfloat()));
  if (type.is_float())
    return Halide::cast(type, is_narrow_float(type) && may_go_through_f32 ? Halide::cast<float>(x) : x);
  if (!x.type().is_float()) {
    return Halide::cast(type, type.can_represent(x.type()) ? x : Halide::cast(Halide::UInt(type.bits()), x));
  }
  const double end = std::ldexp(1.0, type.bits() - (type.is_int() ? 1 : 0));
  const Expr limit = constant(x.type(), end);
  const Expr inside = Halide::select(Halide::abs(x) < limit, x, constant(x.type(), 0));
  return Halide::select(x >= limit, type.max(), x <= constant(x.type(), type.is_int() ? -end : 0), type.min(),
                        Halide::cast(type, inside));
}

}  // namespace weft::ops
