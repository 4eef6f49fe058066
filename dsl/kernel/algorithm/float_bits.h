#pragma once

#include "dsl/kernel/algorithm/ir.h"
#include "runtime/tensor/element_type.h"

namespace weft {

/// The row in the table of element types for a scalar type, or for a vector's lanes.
inline const ElementType& element_type(const Halide::Type& type) {
  return element_type(dtype_of(type.element_of()).value());
}

/// The number of mantissa bits that a float type stores, without the implicit leading 1.
inline int fraction_bits(const Halide::Type& type) { return element_type(type).encoding.format.fraction_bits; }

inline int exponent_bias(const Halide::Type& type) {
  return (1 << (element_type(type).encoding.format.exponent_bits - 1)) - 1;
}

inline bool is_narrow_float(const Halide::Type& type) {
  return type.is_float() && is_narrow_float(element_type(type).type);
}

/// A constant of the type of `like`.
inline Expr constant_like(const Expr& like, double value) { return ir::make_const(like.type(), value); }

inline Expr bits_of(const Expr& x) { return Halide::reinterpret(x.type().with_code(Halide::Type::UInt), x); }

/// The bits of a float, with all but its sign cleared.
inline Expr sign_bit(const Expr& x) {
  const Expr bits = bits_of(x);
  return bits & ir::make_const(bits.type(), std::uint64_t{1} << (x.type().bits() - 1));
}

/// A float with its sign bit cleared.
inline Expr magnitude(const Expr& x) {
  const Expr bits = bits_of(x);
  return Halide::reinterpret(x.type(),
                             bits & ir::make_const(bits.type(), (std::uint64_t{1} << (x.type().bits() - 1)) - 1));
}

/// Gives the sign of `x` to a magnitude whose own sign bit is clear.
inline Expr with_sign_of(const Expr& size, const Expr& x) {
  return Halide::reinterpret(x.type(), bits_of(size) | sign_bit(x));
}

}  // namespace weft
