#include "dsl/lower/finite_values.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Far enough below the largest f32 that no reassociation can overflow.
constexpr double largest = 0x1p80;

/// Whether this is a product of buffers' extents, as a mean divides by. No buffer is empty.
bool is_element_count(const Expr& expr) {
  if (const auto* cast = expr.as<ir::Cast>()) return cast->type.bits() >= 32 && is_element_count(cast->value);
  if (const auto* product = expr.as<ir::Mul>()) return is_element_count(product->a) && is_element_count(product->b);
  const auto* variable = expr.as<ir::Variable>();
  return variable && variable->param.defined() && variable->name.starts_with(variable->param.name() + ".extent.");
}

}  // namespace

void FiniteValues::learn_lets(const Expr& expr) {
  for_each_node<ir::Let>(*expr.get(), [&](const ir::Let* let) { lets_[let->name] = let->value; });
}

bool FiniteValues::is_finite(const Expr& expr) { return magnitude(expr) != unbounded; }

double FiniteValues::magnitude(const Expr& expr) {
  if (!expr.type().is_float()) return std::ldexp(1, expr.type().bits());
  if (expr.type().bits() < 32) return unbounded;
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  const double bound = work_out(expr);
  return known_[expr] = bound <= largest ? bound : unbounded;
}

double FiniteValues::work_out(const Expr& expr) {
  const auto sum = [&](const auto* node) { return magnitude(node->a) + magnitude(node->b); };
  if (const auto value = ir::as_const_float(expr)) return std::abs(*value);
  if (const auto* node = expr.as<ir::Cast>()) return magnitude(node->value);
  if (const auto* node = expr.as<ir::Add>()) return sum(node);
  if (const auto* node = expr.as<ir::Sub>()) return sum(node);
  if (const auto* node = expr.as<ir::Min>()) return sum(node);
  if (const auto* node = expr.as<ir::Max>()) return sum(node);
  if (const auto* node = expr.as<ir::Mul>()) return magnitude(node->a) * magnitude(node->b);
  if (const auto* node = expr.as<ir::Div>(); node && is_element_count(node->b)) return magnitude(node->a);
  if (const auto* node = expr.as<ir::Div>())
    return magnitude(node->a) / std::abs(ir::as_const_float(node->b).value_or(0));
  if (const auto* node = expr.as<ir::Select>()) return magnitude(node->true_value) + magnitude(node->false_value);
  if (const auto* node = expr.as<ir::Variable>())
    return lets_.contains(node->name) ? magnitude(lets_.at(node->name)) : unbounded;
  if (const auto* node = expr.as<ir::Let>()) {
    lets_[node->name] = node->value;
    return magnitude(node->body);
  }
  // An exact clamp gives one of its ends for a NaN.
  if (const auto* outer = ir::Call::as_intrinsic(expr, {ir::Call::strict_max})) {
    const auto* inner = ir::Call::as_intrinsic(outer->args[0], {ir::Call::strict_min});
    return inner ? magnitude(inner->args[1]) + magnitude(outer->args[1]) : unbounded;
  }
  const auto* call = expr.as<ir::Call>();
  if (!call || !call->func.defined() || !ir::Function(call->func).is_pure()) return unbounded;
  return magnitude(ir::Function(call->func).values()[call->value_index]);
}

}  // namespace weft
