#include "dsl/kernel/algorithm/scalar_semantics.h"

#include <cmath>

#include "dsl/kernel/algorithm/float_bits.h"

namespace weft {
namespace {

using Halide::cast;
using Halide::select;
using Halide::Type;
using ir::Call;

Expr saturate(const Type& type, const Expr& x) {
  const int digits = type.bits() - (type.is_int() ? 1 : 0);
  const double limit = std::ldexp(1, digits);
  // This takes a NaN to the lower end, which is right for an unsigned type.
  Expr raised = ir::Max::make(x, constant_like(x, type.is_int() ? -limit : 0));
  if (type.is_int()) raised = select(ir::EQ::make(x, x), raised, constant_like(x, 0));
  if (digits > fraction_bits(x.type()))
    return select(x < constant_like(x, limit) || ir::NE::make(x, x), cast(type, raised), type.max());
  const Expr clamped = ir::Min::make(raised, constant_like(x, limit - 1));
  return cast(type, type.bits() < 32 ? cast<int>(clamped) : clamped);
}

/// Rounds an integer to odd on its way to bf16. Each step keeps from 12 to 24 significant bits.
Expr round_integer_to_odd(const Expr& x) {
  const Expr size = x.type().is_int() ? Halide::abs(x) : x;
  Expr result = x;
  for (int top = 20; top < x.type().bits(); top += 12) {
    const Expr unit = ir::make_const(x.type(), std::int64_t{1} << (top - 12)), lost = x & (unit - 1);
    const Expr odd = select(lost == 0, x, (x ^ lost) | unit);
    result = select(size < ir::make_const(size.type(), std::uint64_t{1} << top), result, odd);
  }
  return cast<float>(result);
}

Expr define_cast(const Type& to, const Expr& value) {
  const Type from = value.type();
  if (from.is_handle() || to.is_handle()) return {};
  const Expr x = is_narrow_float(from) ? cast<float>(value) : value;
  if (to.is_bool()) return x != 0;
  if (!to.is_float()) return from.is_float() ? saturate(to, x) : Expr();
  if (from == Halide::Float(32)) return {};
  if (!is_narrow_float(to)) return is_narrow_float(from) && to.bits() == 64 ? cast(to, x) : Expr();
  if (from == Halide::Float(64)) return cast(to, round_to_odd(x));
  // An integer that an f32 cannot hold exactly overflows an f16 anyway, so only bf16 needs rounding to odd.
  return cast(to, to.is_bfloat() && from.bits() > 16 ? round_integer_to_odd(x) : cast<float>(x));
}

/// A distance past the width shifts every bit out, and a negative one goes the other way.
Expr define_shift(const Expr& x, const Expr& distance, bool left) {
  const int width = x.type().bits();
  const Expr size = distance.type().is_int() ? Halide::abs(distance) : distance;
  const auto shift = [&](bool to_left) {
    const Expr step = cast(x.type().with_code(Type::UInt), Halide::min(size, width - 1));
    const Expr shifted =
        Call::make(x.type(), to_left ? Call::shift_left : Call::shift_right, {x, step}, Call::PureIntrinsic);
    return !to_left && x.type().is_int() ? shifted : select(size < width, shifted, ir::make_zero(x.type()));
  };
  return distance.type().is_int() ? select(distance < 0, shift(!left), shift(left)) : shift(left);
}

/// As for Halide's other division, a divisor of zero gives zero, and a quotient that overflows wraps.
Expr define_truncating_division(const Call& call) {
  const Expr &a = call.args[0], &b = call.args[1], zero = ir::make_zero(call.type);
  const Expr negates = call.type.is_int() ? b == -1 : ir::const_false();
  const Expr divisor = select(b == 0 || negates, ir::make_one(call.type), b);
  Expr result = Call::make(call.type, call.name, {a, divisor}, Call::PureIntrinsic);
  if (call.is_intrinsic(Call::mod_round_to_zero)) return result;
  return select(b == 0, zero, negates, cast(call.type, 0 - cast(call.type.with_code(Type::UInt), a)), result);
}

}  // namespace

Expr round_to_odd(const Expr& x) {
  const Expr nearest = cast<float>(x), back = cast<double>(nearest), bits = bits_of(nearest);
  const Expr toward_zero = select(Halide::abs(x) < Halide::abs(back), bits - 1, bits);
  return Halide::reinterpret<float>(select(back == x, bits, toward_zero | 1));
}

Expr define_operation(const Expr& expr) {
  if (const auto* conversion = expr.as<ir::Cast>()) return define_cast(conversion->type, conversion->value);
  if (const auto* mod = expr.as<ir::Mod>(); mod && expr.type().is_float()) {
    const Type wide = expr.type().bits() == 16 ? Halide::Float(32) : expr.type();
    const Expr a = cast(wide, mod->a), b = cast(wide, mod->b);
    return cast(expr.type(), a - b * Halide::floor(a / b));
  }
  if (const Call* shift = Call::as_intrinsic(expr, {Call::shift_left, Call::shift_right})) {
    if (ir::is_const(shift->args[1])) return {};
    return define_shift(shift->args[0], shift->args[1], shift->is_intrinsic(Call::shift_left));
  }
  const Call* division = Call::as_intrinsic(expr, {Call::div_round_to_zero, Call::mod_round_to_zero});
  return division && !ir::is_positive_const(division->args[1]) ? define_truncating_division(*division) : Expr();
}

}  // namespace weft
