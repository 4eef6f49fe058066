#include "dsl/kernel/tensor_core/emit/unpacking.h"

#include <bit>
#include <optional>

#include "dsl/kernel/algorithm/byte_floats.h"
#include "dsl/kernel/tensor_core/emit/translate.h"
#include "dsl/kernel/tensor_core/match/axes.h"

namespace weft::tensor_core {
namespace {

using Halide::Type;
using ir::Call;
using ir::ConstantInterval;

Expr word(std::uint32_t bits) { return Expr(bits); }
Expr shifted(const Expr& bits, int distance) { return distance == 0 ? bits : bits >> distance; }
Expr on_words(const std::string& function, const std::vector<Expr>& operands) {
  return kernel_call(Halide::UInt(32), function, operands);
}

/// An integer that is some adjacent bits of a word, followed by `zeros`.
struct Field {
  Expr word;
  int position = 0, width = 32, zeros = 0;
  bool is_signed = false;

  /// Flipping this bit makes it unsigned, and adds the same number to it.
  int sign() const { return is_signed ? 1 << (width - 1) : 0; }
  std::uint32_t mask() const { return (1U << width) - 1; }
};

std::optional<Field> low_bits(Field field, int bits, bool as_signed) {
  if (field.zeros + field.width < bits) return field.is_signed && !as_signed ? std::nullopt : std::optional(field);
  if (bits <= field.zeros) return std::nullopt;
  field.width = bits - field.zeros;
  field.is_signed = as_signed;
  return field;
}

/// A negative distance goes to the left.
std::optional<Field> moved_right(Field field, int distance) {
  const int dropped = std::max(distance - field.zeros, 0);
  if (dropped >= field.width) return std::nullopt;
  field.zeros = std::max(field.zeros - distance, 0);
  field.position += dropped;
  field.width -= dropped;
  return field;
}

Field field_of(const Expr& integer);

std::optional<Field> masked(const Expr& integer, std::uint64_t mask) {
  const int low = std::countr_zero(mask), top = static_cast<int>(std::bit_width(mask));
  if (mask == 0 || std::popcount(mask) != top - low) return std::nullopt;
  std::optional<Field> field = low_bits(field_of(integer), top, false);
  if (field) field = moved_right(*field, low);
  return field ? moved_right(*field, -low) : field;
}

std::optional<std::int64_t> constant_in(const Expr& expr) {
  const ConstantInterval range = ir::constant_integer_bounds(expr);
  return range.is_single_point() ? std::optional(range.min) : std::nullopt;
}

std::optional<Field> derived_field(const Expr& integer) {
  const auto power = [](const Expr& expr) { return ir::is_const_power_of_two_integer(constant_in(expr).value_or(0)); };
  const auto is_small = [](const Expr& expr) { return expr.type().is_int_or_uint() && expr.type().bits() <= 32; };
  if (const auto* node = integer.as<ir::Cast>(); node && is_small(node->value)) return field_of(node->value);
  if (const auto* node = integer.as<ir::Reinterpret>(); node && is_small(node->value)) return field_of(node->value);
  if (const auto* node = integer.as<ir::Div>(); node && power(node->b))
    return moved_right(field_of(node->a), *power(node->b));
  if (const auto* node = integer.as<ir::Mul>(); node && power(node->b))
    return moved_right(field_of(node->a), -*power(node->b));
  if (const auto* node = integer.as<ir::Mod>(); node && power(node->b))
    return masked(node->a, *constant_in(node->b) - 1);
  const Call* call = Call::as_intrinsic(integer, {Call::shift_left, Call::shift_right, Call::bitwise_and});
  const std::int64_t constant = call ? constant_in(call->args[1]).value_or(-1) : -1;
  if (constant < 0) return std::nullopt;
  if (call->is_intrinsic(Call::bitwise_and)) return masked(call->args[0], constant);
  if (constant >= integer.type().bits()) return std::nullopt;
  return moved_right(field_of(call->args[0]),
                     static_cast<int>(call->is_intrinsic(Call::shift_left) ? -constant : constant));
}

/// The integer as a word of its own, as wide as its range needs.
Field whole_field(const Expr& integer) {
  const ConstantInterval range = ir::constant_integer_bounds(integer);
  Field field{Halide::cast<std::uint32_t>(integer), 0, integer.type().bits(), 0, integer.type().is_int()};
  if (!range.is_bounded()) return field;
  field.is_signed = range.min < 0;
  const auto most = static_cast<std::uint64_t>(std::max({range.max, -1 - range.min, std::int64_t{1}}));
  field.width = std::min(field.width, static_cast<int>(std::bit_width(most)) + (field.is_signed ? 1 : 0));
  return field;
}

/// The integer must have at most 32 bits.
Field field_of(const Expr& integer) {
  std::optional<Field> field = derived_field(integer);
  if (field) field = low_bits(*field, integer.type().bits(), integer.type().is_int());
  return field ? *field : whole_field(integer);
}

bool holds_exactly(const Type& type, const ConstantInterval& range) {
  if (!type.is_float()) return type.can_represent(range);
  const std::int64_t limit = std::int64_t{2} << fraction_bits(type);
  return !is_byte_float(type) && range >= -limit && range <= limit;
}

/// A whole number of any type, as a field and an i32 that is added to it.
struct Whole {
  Field field;
  Expr offset = 0;

  ConstantInterval offsets() const { return ir::constant_integer_bounds(offset); }
  ConstantInterval range() const { return offsets() + ConstantInterval(0, field.mask()) - field.sign(); }
};

/// A small whole number of any type as an i32, or undefined.
Expr as_small_integer(const Expr& expr) {
  if (const auto value = ir::as_const_float(expr))
    return std::abs(*value) < 0x1p16 && *value == std::trunc(*value) ? Expr(static_cast<int>(*value)) : Expr();
  if (const auto* cast = expr.as<ir::Cast>(); cast && expr.type().is_float()) {
    const Expr value = as_small_integer(cast->value);
    return value.defined() && holds_exactly(cast->type, ir::constant_integer_bounds(value)) ? value : Expr();
  }
  if (expr.type().is_float()) return {};
  const ConstantInterval range = ir::constant_integer_bounds(expr);
  return range > -(1 << 16) && range < 1 << 16 ? Halide::cast<int>(expr) : Expr();
}

std::optional<Whole> whole_of(const Expr& expr) {
  const auto plus = [](const Expr& main, const Expr& other, int sign) -> std::optional<Whole> {
    const Expr offset = as_small_integer(other);
    std::optional<Whole> whole = offset.defined() && !ir::is_const(main) ? whole_of(main) : std::nullopt;
    if (!whole) return whole;
    whole->offset = sign > 0 ? whole->offset + offset : whole->offset - offset;
    if (const auto constant = constant_in(whole->offset)) whole->offset = static_cast<int>(*constant);
    return whole;
  };
  std::optional<Whole> whole;
  if (const auto* cast = expr.as<ir::Cast>()) whole = whole_of(cast->value);
  if (const auto* add = expr.as<ir::Add>()) whole = plus(add->a, add->b, 1);
  if (const auto* sub = expr.as<ir::Sub>()) whole = plus(sub->a, sub->b, -1);
  if (whole && !expr.type().is_bool() && holds_exactly(expr.type(), whole->range())) return whole;
  if (!expr.type().is_int_or_uint() || expr.type().bits() > 32) return std::nullopt;
  Field field = field_of(expr);
  if (field.zeros > 0) field = whole_field(expr);
  return field.width <= 16 ? std::optional(Whole{field}) : std::nullopt;
}

/// The float whose fraction has the field where it lies, less the float whose fraction is zero.
Expr as_f32(const Whole& whole) {
  const Field& field = whole.field;
  int distance = 0;
  while (field.position - distance + field.width > 23) distance = std::min(distance + 12, field.position);
  const int position = field.position - distance, exponent = 23 - position;
  const Expr bits = on_words("ptx::and_xor", {shifted(field.word, distance), word(field.mask() << position),
                                              word((127 + exponent) << 23 | field.sign() << position)});
  const Expr bias = static_cast<float>((1 << exponent) + field.sign());
  const Expr offset = Halide::cast<float>(whole.offset);
  return Halide::reinterpret<float>(bits) - (ir::is_const(offset) ? ir::simplify(bias - offset) : bias - offset);
}

Expr without_conversions(const Expr& expr) {
  return Replacer([](const Expr& part) -> Expr {
           if (as_load(part)) return part;
           const std::optional<Whole> whole = part.type().is_float() ? whole_of(part) : std::nullopt;
           return whole ? Halide::cast(part.type(), as_f32(*whole)) : Expr();
         })
      .mutate(expr);
}

/// Two values side by side. An Expr that it returns is undefined if it has no such form.
class Pairing {
 public:
  explicit Pairing(const Type& type) : type_(type) {}

  Expr rounded(const Expr& first, const Expr& second) const {
    const auto *a = first.as<ir::Cast>(), *b = second.as<ir::Cast>();
    if (a && b && is_ours(a->type) && is_ours(b->type) && is_ours(a->value.type()) && is_ours(b->value.type()))
      return rounded(a->value, b->value);
    for (const Expr& packed :
         {first.type() == type_ ? Expr() : exact(first, second), integers(first, second), fused(first, second)}) {
      if (packed.defined()) return packed;
    }
    return narrowed(first, second);
  }

 private:
  bool is_ours(const Type& type) const { return type == type_ || type == Halide::Float(32); }

  Expr narrowed(const Expr& first, const Expr& second) const {
    return on_words("ptx::narrow_pair<" + stored_type(type_) + ">", {without_conversions(Halide::cast<float>(first)),
                                                                     without_conversions(Halide::cast<float>(second))});
  }

  Expr twice(double value) const {
    const std::uint32_t bits =
        type_.is_bfloat() ? Halide::bfloat16_t(value).to_bits() : Halide::float16_t(value).to_bits();
    return word(bits << 16 | bits);
  }

  Expr fma(const Expr& a, const Expr& b, const Expr& c) const {
    const bool has_all = a.defined() && b.defined() && c.defined();
    return has_all ? on_words("ptx::fma_pair<" + stored_type(type_) + ">", {a, b, c}) : Expr();
  }

  /// The pair, if its values need no rounding.
  Expr exact(const Expr& first, const Expr& second) const {
    if (first.type() == type_ && second.type() == type_) return rounded(first, second);
    if (const auto value = ir::as_const_float(first); value && ir::equal(first, second)) {
      const Expr narrow = ir::make_const(type_, *value);
      return ir::as_const_float(narrow) == value ? twice(*value) : Expr();
    }
    const auto *a = first.as<ir::Cast>(), *b = second.as<ir::Cast>();
    if (!a || !b || a->value.type() != type_ || b->value.type() != type_) return integers(first, second);
    return first.type() == Halide::Float(32) ? rounded(a->value, b->value) : Expr();
  }

  Expr integers(const Expr& first, const Expr& second) const {
    const std::optional<Whole> a = whole_of(first), b = whole_of(second);
    if (!a || !b || a->field.width != b->field.width || a->field.is_signed != b->field.is_signed ||
        a->field.width > fraction_bits(type_) || !ir::graph_equal(a->offset, b->offset))
      return {};
    const Field &low = a->field, &high = b->field;
    const int unit = 1 << fraction_bits(type_);
    if (!holds_exactly(type_, a->range()) || !holds_exactly(type_, a->offsets() - (unit + low.sign()))) return {};
    const auto permuted = [](const Expr& x, int first_byte, const Expr& y, int second_byte) {
      return on_words("ptx::permute", {x, y, word(first_byte * 0x11 | (4 + second_byte) * 0x1100)});
    };
    Expr both;
    if (high.position == low.position + 16 && ir::graph_equal(low.word, high.word)) {
      both = shifted(low.word, low.position);
    } else if (low.position % 8 == high.position % 8 && low.position % 8 + low.width <= 8) {
      both = shifted(permuted(low.word, low.position / 8, high.word, high.position / 8), low.position % 8);
    } else {
      both =
          on_words("ptx::permute", {shifted(low.word, low.position), shifted(high.word, high.position), word(0x5410)});
    }
    const std::uint32_t flips = (exponent_bias(type_) + fraction_bits(type_)) << fraction_bits(type_) | low.sign();
    const Expr biased = on_words("ptx::and_xor", {both, word(low.mask() * 0x10001), word(flips * 0x10001)});
    const Expr rest = a->offset - (unit + low.sign());
    const auto constant = constant_in(rest);
    return fma(biased, twice(1), constant ? twice(static_cast<double>(*constant)) : narrowed(rest, rest));
  }

  /// One fused multiply-add. A product of such values is exact in f32.
  Expr fused(const Expr& first, const Expr& second) const {
    const auto sum = [&](const auto* a, const auto* b, double sign) -> Expr {
      if (!a || !b) return {};
      const Expr added = exact(a->b, b->b);
      const auto *x = a->a.template as<ir::Mul>(), *y = b->a.template as<ir::Mul>();
      if (!x || !y || x->type == type_) return fma(added, twice(sign), exact(a->a, b->a));
      return fma(exact(x->a, y->a), exact(x->b, y->b), sign > 0 || !added.defined() ? added : added ^ word(0x80008000));
    };
    if (!is_ours(first.type())) return {};
    if (const auto *a = first.as<ir::Mul>(), *b = second.as<ir::Mul>(); a && b)
      return fma(exact(a->a, b->a), exact(a->b, b->b), word(0x80008000));
    return first.as<ir::Add>() ? sum(first.as<ir::Add>(), second.as<ir::Add>(), 1)
                               : sum(first.as<ir::Sub>(), second.as<ir::Sub>(), -1);
  }

  const Type type_;
};

}  // namespace

Expr rounded_pair(const Type& type, const Expr& first, const Expr& second) {
  return Pairing(type).rounded(first, second);
}

}  // namespace weft::tensor_core
