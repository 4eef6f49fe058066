#include "dsl/kernel/tensor_core/match/factors.h"

#include <algorithm>
#include <numeric>

#include "dsl/kernel/algorithm/byte_floats.h"

namespace weft::tensor_core {
namespace {

bool is_byte_integer(const Halide::Type& type) { return type.is_int_or_uint() && type.bits() == 8; }

/// The product of two bytes, if a cast widens it and it has not overflowed.
Expr as_wide_product(const ir::Cast& cast) {
  const auto* mul = cast.value.as<ir::Mul>();
  const ir::Call* widening = ir::Call::as_intrinsic(cast.value, {ir::Call::widening_mul});
  if (!cast.value.type().is_int_or_uint() || (!mul && !widening)) return {};
  const Expr a = mul ? mul->a : widening->args[0], b = mul ? mul->b : widening->args[1];
  const ir::ConstantInterval range = ir::constant_integer_bounds(a) * ir::constant_integer_bounds(b);
  if (!cast.value.type().can_represent(range) || range.min < -(1 << 24) || range.max > 1 << 24) return {};
  return Halide::cast(cast.type, a) * Halide::cast(cast.type, b);
}

Expr product_of(const std::vector<Expr>& factors) {
  return factors.empty() ? Expr() : std::accumulate(factors.begin() + 1, factors.end(), factors[0], ir::Mul::make);
}

/// The factor's load, if that changes with each term.
std::optional<BufferAccess> as_dense_operand(const Expr& factor) {
  std::optional<BufferAccess> load = as_operand(factor);
  const bool is_blocked = load && std::ranges::count(std::array{0, 1}, constant_span(factor, axis::depth)) == 0;
  return is_blocked ? std::nullopt : load;
}

/// Of a value that is computed from stored integers or floats of one byte, the one that changes most often along k.
Expr main_load_of(const Expr& value) {
  std::vector<Expr> loads;
  Replacer([&](const Expr& part) {
    if (as_load(part) && moves_along(part, axis::depth) && (!part.type().is_float() || is_byte_float(part.type())))
      loads.push_back(part);
    return Expr();
  }).mutate(value);
  const auto rarity = [](const Expr& load) { return static_cast<unsigned>(constant_span(load, axis::depth) - 1); };
  return loads.empty() ? Expr() : std::ranges::min(loads, {}, rarity);
}

std::optional<Term> with_two_loads(std::vector<Expr> moving) {
  std::vector<BufferAccess> loads;
  const bool has_scales = moving.size() > 2;
  const Halide::Type sum = moving[0].type();
  std::erase_if(moving, [&](const Expr& factor) {
    const std::optional<BufferAccess> load = has_scales ? as_dense_operand(factor) : as_operand(factor);
    if (!load || loads.size() == 2 || (has_scales && load->call().type.bits() != 8)) return false;
    loads.push_back(*load);
    return true;
  });
  if (loads.size() < 2 || !can_multiply(loads[0].call().type, loads[1].call().type, sum) ||
      (has_scales && !sum.is_float()))
    return std::nullopt;
  return Term{loads[0], loads[1], {}, moving};
}

/// The plain operand has 16 bits. So may a scale, which shares all its variables with the other factors.
std::optional<Term> with_decoding(const std::vector<Expr>& moving) {
  std::optional<Term> term;
  for (std::size_t i = 0; i < moving.size() && moving[0].type().is_float(); ++i) {
    const std::optional<BufferAccess> plain = as_dense_operand(moving[i]);
    if (!plain || !multiplies_exactly(plain->call().type)) continue;
    std::vector<Expr> others = moving;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    const Expr value = product_of(others), main = main_load_of(value);
    if (!main.defined()) continue;
    const BufferAccess decoded = BufferAccess::decoded(main, value);
    for (int variable = 0; variable < axis::variables; ++variable) {
      if (plain->uses(variable) && !decoded.uses(variable)) return Term{*plain, decoded};
    }
    if (!term) term = {*plain, decoded};
  }
  return term;
}

}  // namespace

std::optional<BufferAccess> as_operand(const Expr& factor) {
  Expr value = without_tags(factor);
  Expr exists = ir::const_true();
  while (!as_load(value)) {
    const auto* cast = value.as<ir::Cast>();
    const auto* choice = value.as<ir::Select>();
    if (cast && (cast->type == Halide::Float(32) ||
                 (cast->type.is_int_or_uint() && cast->type.can_represent(cast->value.type())))) {
      value = cast->value;
    } else if (choice && (is_zero(choice->true_value) || is_zero(choice->false_value))) {
      const bool is_first = is_zero(choice->false_value);
      const Expr chosen = is_first ? choice->condition : !choice->condition;
      exists = ir::is_const_one(exists) ? chosen : exists && chosen;
      value = is_first ? choice->true_value : choice->false_value;
    } else {
      return std::nullopt;
    }
  }
  return BufferAccess(value, exists);
}

std::vector<Expr> factors_of(const Expr& term) {
  const Expr plain = without_tags(term);
  if (const auto* cast = plain.as<ir::Cast>(); cast && as_wide_product(*cast).defined())
    return factors_of(as_wide_product(*cast));
  const auto* mul = plain.as<ir::Mul>();
  const auto* div = plain.as<ir::Div>();
  if (div && plain.type().is_float() && !moves_along(div->b, axis::depth) && moves_along(div->a, axis::depth))
    return factors_of(div->a * (1.0F / div->b));
  if (!mul) return {plain};
  std::vector<Expr> factors = factors_of(mul->a);
  std::ranges::copy(factors_of(mul->b), std::back_inserter(factors));
  return factors;
}

bool can_multiply(const Halide::Type& a, const Halide::Type& b, const Halide::Type& sum) {
  if (is_byte_integer(a) && is_byte_integer(b)) return true;
  return sum.is_float() &&
         ((is_byte_float(a) && is_byte_float(b)) || (a == b && (multiplies_exactly(a) || a == Halide::Float(32))));
}

std::optional<Term> sort_factors(const std::vector<Expr>& factors) {
  std::vector<Expr> moving, fixed;
  for (const Expr& factor : factors)
    (factors.size() == 2 || moves_along(factor, axis::depth) ? moving : fixed).push_back(factor);
  if (moving.size() < 2) return std::nullopt;
  std::optional<Term> term = with_two_loads(moving);
  if (!term) term = with_decoding(moving);
  if (term) term->scale = product_of(fixed);
  return term;
}

int constant_span(const Expr& expr, int variable) {
  int span = 0;
  const Expr rest = Replacer([&](const Expr& part) -> Expr {
                      const auto* div = part.as<ir::Div>();
                      const std::int64_t by = div ? ir::as_const_int(div->b).value_or(0) : 0;
                      if (by <= 0 || as_variable(div->a) != variable) return {};
                      span = std::gcd(span, static_cast<int>(by));
                      return 0;
                    }).mutate(expr);
  return uses_variable(rest, variable) ? 1 : span;
}

}  // namespace weft::tensor_core
