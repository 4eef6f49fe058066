// The order of elements in argmax and argsort: the two zeros are equal, and NaN is above all.

#pragma once

#include <Halide.h>

#include <cmath>

namespace weft::graph {

/// For a reference.
template <class Number>
bool is_below(Number a, Number b) {
  return a < b || (std::isnan(static_cast<double>(b)) && !std::isnan(static_cast<double>(a)));
}

/// An unsigned integer in that order. It has 32 bits, or 64 if the element has.
inline Halide::Expr sort_key(const Halide::Expr& element) {
  using Halide::Internal::make_const;
  const int bits = std::max(32, element.type().bits());
  const Halide::Type word = Halide::UInt(bits);
  const Halide::Expr middle = make_const(word, std::uint64_t{1} << (bits - 1));
  if (element.type().is_int()) return Halide::reinterpret(word, Halide::cast(Halide::Int(bits), element)) ^ middle;
  if (!element.type().is_float()) return Halide::cast(word, element);
  const Halide::Expr infinity = make_const(word, bits == 32 ? std::uint64_t{0xFF} << 23 : std::uint64_t{0x7FF} << 52);
  const Halide::Expr all = Halide::reinterpret(word, Halide::cast(Halide::Float(bits), element));
  const Halide::Expr magnitude = all & ~middle;
  return Halide::select(magnitude > infinity, word.max(), all >= middle, middle - magnitude, middle + magnitude);
}

}  // namespace weft::graph
