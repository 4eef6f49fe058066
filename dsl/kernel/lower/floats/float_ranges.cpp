#include "dsl/kernel/lower/floats/float_ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft {
namespace {

using ir::Call;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Far enough below the largest f32 that no reassociation can overflow.
constexpr double largest = 0x1p80;

/// The relative widening of a range for each operation, which allows for four f32 roundings.
constexpr double slack = 0x1p-22;

/// Whether this is a product of buffers' extents, as a mean divides by. No buffer is empty.
bool is_element_count(const Expr& expr) {
  if (const auto* cast = expr.as<ir::Cast>()) return cast->type.bits() >= 32 && is_element_count(cast->value);
  if (const auto* product = expr.as<ir::Mul>()) return is_element_count(product->a) && is_element_count(product->b);
  const auto* variable = expr.as<ir::Variable>();
  return variable && variable->param.defined() && variable->name.starts_with(variable->param.name() + ".extent.");
}

}  // namespace

bool FloatRanges::is_finite(const Expr& expr) {
  const Known range = range_of(expr);
  return range && range->low >= -largest && range->high <= largest;
}

bool FloatRanges::fits(const Expr& expr, const Halide::Type& type) {
  const Known range = range_of(expr);
  const double limit = std::ldexp(1, type.bits() - (type.is_int() ? 1 : 0));
  return range && range->low > (type.is_int() ? -limit : -1) && range->high < limit;
}

bool FloatRanges::is_never_negative(const Expr& expr) {
  const auto [entry, is_new] = never_negative_.emplace(expr, false);
  if (!is_new) return entry->second;
  const auto both = [&](const auto* node) { return node && is_never_negative(node->a) && is_never_negative(node->b); };
  if (const Known range = range_of(expr)) return entry->second = range->low >= 0;
  if (const auto* name = expr.as<ir::Variable>()) {
    return entry->second = lets_.contains(name->name) && is_never_negative(lets_.at(name->name));
  }
  if (const auto* call = expr.as<Call>()) {
    return entry->second = call->is_strict_float_intrinsic() ? is_never_negative(ir::unstrictify_float(call))
                                                             : call->is_intrinsic(Call::abs);
  }
  const auto* product = expr.as<ir::Mul>();
  return entry->second =
             (product && ir::graph_equal(product->a, product->b)) || both(product) || both(expr.as<ir::Add>());
}

FloatRanges::Known FloatRanges::range_of(const Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  known_[expr] = std::nullopt;  // A name may be bound again in terms of itself.
  return known_[expr] = work_out(expr);
}

FloatRanges::Known FloatRanges::either(const std::vector<Expr>& exprs) {
  Range hull{infinity, -infinity};
  for (const Expr& expr : exprs) {
    const Known range = range_of(expr);
    if (!range) return std::nullopt;
    hull = {std::min(hull.low, range->low), std::max(hull.high, range->high)};
  }
  return hull;
}

FloatRanges::Known FloatRanges::work_out(const Expr& expr) {
  if (!expr.type().is_float()) {
    const ir::ConstantInterval bounds = ir::constant_integer_bounds(expr);
    const double limit = std::ldexp(1, expr.type().bits());
    return Range{bounds.min_defined ? static_cast<double>(bounds.min) : -limit,
                 bounds.max_defined ? static_cast<double>(bounds.max) : limit};
  }
  if (expr.type().bits() < 32) return std::nullopt;
  if (const auto value = ir::as_const_float(expr)) return std::isnan(*value) ? Known() : Range{*value, *value};
  if (const auto* node = expr.as<ir::Select>()) return either({node->true_value, node->false_value});
  if (const auto* node = expr.as<ir::Broadcast>()) return range_of(node->value);
  if (const auto* node = expr.as<ir::Shuffle>()) return either(node->vectors);
  if (const auto* node = expr.as<ir::Load>()) return of_func(graph_.find(node->name), 0);
  if (const auto* node = expr.as<Call>()) return of_call(*node);
  if (const auto* node = expr.as<ir::Variable>()) {
    return lets_.contains(node->name) ? range_of(lets_.at(node->name)) : std::nullopt;
  }
  if (const auto* node = expr.as<ir::Let>()) {
    lets_[node->name] = node->value;
    return range_of(node->body);
  }
  // min and max give their second operand if either is NaN.
  const auto extremum = [&](const auto* node, const auto& choose, double lowest) -> Known {
    const Known a = range_of(node->a), b = range_of(node->b);
    if (!b) return std::nullopt;
    const Range first = a.value_or(Range{lowest, infinity});
    return Range{choose(first.low, b->low), choose(first.high, b->high)};
  };
  if (const auto* node = expr.as<ir::Min>()) {
    return extremum(node, std::ranges::min, is_never_negative(node->a) ? 0 : -infinity);
  }
  if (const auto* node = expr.as<ir::Max>()) return extremum(node, std::ranges::max, -infinity);
  const Known range = of_arithmetic(expr);
  if (!range) return std::nullopt;
  const double margin = slack * std::max(std::abs(range->low), std::abs(range->high));
  return Range{range->low - margin, range->high + margin};
}

FloatRanges::Known FloatRanges::of_arithmetic(const Expr& expr) {
  // The extremes of each of these operations lie at the corners of its operands' ranges.
  const auto at_corners = [&](const auto* node, const auto& operation) -> Known {
    if (!is_finite(node->a) || !is_finite(node->b)) return std::nullopt;
    const Range a = *range_of(node->a), b = *range_of(node->b);
    const auto [low, high] = std::minmax(
        {operation(a.low, b.low), operation(a.low, b.high), operation(a.high, b.low), operation(a.high, b.high)});
    return std::max(-low, high) <= largest ? Known(Range{low, high}) : std::nullopt;
  };
  if (const auto* node = expr.as<ir::Cast>()) return is_finite(node->value) ? range_of(node->value) : std::nullopt;
  if (const auto* node = expr.as<ir::Add>()) return at_corners(node, std::plus());
  if (const auto* node = expr.as<ir::Sub>()) return at_corners(node, std::minus());
  if (const auto* node = expr.as<ir::Mul>()) return at_corners(node, std::multiplies());
  const auto* node = expr.as<ir::Div>();
  if (!node || !is_finite(node->a)) return std::nullopt;
  if (is_element_count(node->b)) return either({node->a, ir::make_zero(node->type)});
  const Known divisor = range_of(node->b);
  return divisor && (divisor->low > 0 || divisor->high < 0) ? at_corners(node, std::divides()) : std::nullopt;
}

FloatRanges::Known FloatRanges::of_call(const Call& call) {
  if (call.is_strict_float_intrinsic()) return range_of(ir::unstrictify_float(&call));
  if (call.func.defined()) {
    const ir::Function func(call.func);
    return of_func(&func, call.value_index);
  }
  const bool rounds = call.is_intrinsic(Call::round);
  const bool cuts =
      call.call_type == Call::PureExtern && (call.name.starts_with("floor_f") || call.name.starts_with("ceil_f"));
  const Known range = rounds || cuts ? range_of(call.args[0]) : std::nullopt;
  if (!range) return std::nullopt;
  if (rounds) return Range{std::rint(range->low), std::rint(range->high)};
  return Range{std::floor(range->low),
               call.name.starts_with("floor") ? std::floor(range->high) : std::ceil(range->high)};
}

FloatRanges::Known FloatRanges::of_func(const ir::Function* func, int element) {
  return func && func->is_pure() ? range_of(func->values()[element]) : std::nullopt;
}

}  // namespace weft
