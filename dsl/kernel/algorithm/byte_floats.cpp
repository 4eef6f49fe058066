#include "dsl/kernel/algorithm/byte_floats.h"

#include <algorithm>
#include <cmath>

#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/kernel/algorithm/scalar_semantics.h"

namespace weft {
namespace {

using Halide::cast;
using Halide::reinterpret;
using Halide::select;

constexpr int f32_infinity = 0x7F800000;

struct Format {
  explicit Format(const Halide::Type& type)
      : dropped(23 - fraction_bits(type)),
        rebias((127 - exponent_bias(type)) << 23),
        first_normal(1 << fraction_bits(type)),
        step(std::ldexp(1.0F, 1 - exponent_bias(type) - fraction_bits(type))),
        first_special(
            ((std::bit_cast<int>(static_cast<float>(element_type(type).encoding.format.largest)) - rebias) >> dropped) +
            1) {}

  int dropped, rebias, first_normal;
  float step;         ///< Between denormals.
  int first_special;  ///< The bits of infinity, or of NaN in a format that has no infinity.
};

Expr widened(const Expr& x) {
  if (!is_byte_float(x.type())) return x;
  const Format format(x.type());
  const Expr byte = cast<int>(bits_of(x)), size = byte & 0x7F;
  const Expr normal = (size << format.dropped) + format.rebias;
  const Expr bits = select(size < format.first_normal, reinterpret<int>(cast<float>(size) * format.step),
                           size < format.first_special, normal, normal | f32_infinity);
  return reinterpret<float>(cast<std::uint32_t>(bits) | cast<std::uint32_t>(byte & 0x80) << 24);
}

/// Rounds an f32 to nearest, with ties to even.
Expr narrowed(const Halide::Type& type, const Expr& x) {
  const Format format(type);
  const Expr size = cast<int>(bits_of(x) & 0x7FFFFFFF), finite = Halide::min(size, f32_infinity);
  // The last bit of this sum is worth one denormal step, so the addition does the rounding.
  const float shift = format.step * 0x1p23F;
  const Expr denormal = reinterpret<int>(reinterpret<float>(finite) + shift) - std::bit_cast<int>(shift);
  const Expr normal =
      (finite - format.rebias + ((1 << (format.dropped - 1)) - 1) + ((finite >> format.dropped) & 1)) >> format.dropped;
  const Expr bits = select(size < format.rebias + (1 << 23), denormal, size <= f32_infinity,
                           Halide::min(normal, format.first_special), format.first_special | format.first_normal / 2);
  return reinterpret(type, cast<std::uint8_t>(bits | cast<int>(sign_bit(x) >> 24)));
}

Expr converted(const Halide::Type& type, const Expr& value) {
  const Expr x = widened(value);
  if (!is_byte_float(type)) return cast(type, x);
  return narrowed(type, x.type() == Halide::Float(64) ? round_to_odd(x) : cast<float>(x));
}

template <class... Nodes>
Expr through_f32(const Expr& expr) {
  Expr result;
  const auto attempt = [&]<class Node>(const Node* node) {
    if (node && is_byte_float(node->a.type()))
      result = converted(node->type, Node::make(widened(node->a), widened(node->b)));
  };
  (attempt(expr.as<Nodes>()), ...);
  return result;
}

}  // namespace

Expr define_byte_float_operation(const Expr& expr) {
  if (const auto* conversion = expr.as<ir::Cast>()) {
    const bool is_ours = is_byte_float(conversion->type) || is_byte_float(conversion->value.type());
    return is_ours ? converted(conversion->type, conversion->value) : Expr();
  }
  const auto* call = expr.as<ir::Call>();
  if (!call) {
    return through_f32<ir::Add, ir::Sub, ir::Mul, ir::Div, ir::Mod, ir::Min, ir::Max, ir::EQ, ir::NE, ir::LT, ir::LE,
                       ir::GT, ir::GE>(expr);
  }
  const bool computes =
      call->is_strict_float_intrinsic() ||
      call->is_intrinsic({ir::Call::abs, ir::Call::absd, ir::Call::round, ir::Call::lerp, ir::Call::saturating_cast});
  const auto has_byte_float = [](const Expr& operand) { return is_byte_float(operand.type()); };
  if (!computes || std::ranges::none_of(call->args, has_byte_float)) return {};
  std::vector<Expr> operands;
  std::ranges::transform(call->args, std::back_inserter(operands), widened);
  const Halide::Type type = is_byte_float(call->type) ? Halide::Float(32) : call->type;
  return converted(call->type, ir::Call::make(type, call->name, operands, call->call_type));
}

Expr zero_of(const Halide::Type& type) {
  return is_byte_float(type) ? reinterpret(type, ir::make_zero(type.with_code(Halide::Type::UInt)))
                             : ir::make_zero(type);
}

}  // namespace weft
