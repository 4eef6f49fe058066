#include "dsl/kernel/autoschedule/index_reader.h"

#include <algorithm>
#include <cmath>

namespace weft::rules {
namespace {

std::optional<double> constant_of(const Expr& expr) {
  if (const auto value = ir::as_const_int(expr)) return static_cast<double>(*value);
  if (const auto value = ir::as_const_uint(expr)) return static_cast<double>(*value);
  return ir::as_const_float(expr);
}

bool is_number(const Index& index) { return index.used == 0 && index.spread() == 0; }

Index scaled(Index index, double factor, const Index& source) {
  if (index.spread() >= Index::far) return index;
  for (double& slope : index.slopes) slope *= factor;
  std::tie(index.low, index.high) = std::minmax({index.low * factor, index.high * factor});
  index.is_regular &= source.is_regular;
  index.is_bounded &= source.is_bounded;
  return index;
}

Index sum_of(Index a, const Index& b) {
  for (std::size_t i = 0; i < a.slopes.size(); ++i) a.slopes[i] += b.slopes[i];
  return {a.slopes,
          a.used | b.used,
          a.low + b.low,
          a.high + b.high,
          a.is_regular && b.is_regular,
          a.is_bounded && b.is_bounded};
}

Index irregular(Index index) {
  index.is_regular = false;
  return index;
}

}  // namespace

Index IndexReader::read(const Expr& expr) {
  const auto found = known_.find(expr);
  return found != known_.end() ? found->second : known_.emplace(expr, derive(expr)).first->second;
}

Index IndexReader::number(double value, bool is_constant) const {
  return {std::vector<double>(loops_.size()), 0, value, value, is_constant, is_constant};
}

Index IndexReader::variable(const ir::Variable& variable) const {
  const auto loop = std::ranges::find(loops_, variable.name);
  if (loop != loops_.end()) return Index::of_loop(loops_.size(), static_cast<int>(loop - loops_.begin()));
  const Expr value = arguments_.value_of(&variable);
  return number(value.defined() ? constant_of(value).value_or(0) : 0, /*is_constant=*/false);
}

Index IndexReader::unknown(const Expr& expr) {
  Index index = Index::whole(loops_.size());
  for_each_node<ir::Variable>(expr, [&](const ir::Variable* each) { index.used |= variable(*each).used; });
  if (expr.type().is_float() || expr.type().bits() > 16) return index;
  return {index.slopes, index.used, *constant_of(expr.type().min()), *constant_of(expr.type().max()), false, true};
}

Index IndexReader::call(const ir::Call& call) {
  using ir::Call;
  const bool passes_on = call.is_intrinsic({Call::likely, Call::likely_if_innermost, Call::promise_clamped,
                                            Call::unsafe_promise_clamped, Call::round}) ||
                         call.name == "floor_f32" || call.name == "ceil_f32";
  if (passes_on) return irregular(read(call.args[0]));
  if (!call.is_intrinsic({Call::shift_left, Call::shift_right}) || !ir::is_const(call.args[1])) return unknown(&call);
  const double bits = constant_of(call.args[1]).value_or(0);
  return irregular(
      scaled(read(call.args[0]), std::exp2(call.is_intrinsic(Call::shift_left) ? bits : -bits), read(call.args[1])));
}

Index IndexReader::extremum(const Index& a, const Index& b, bool is_min) {
  if (a.has_slope() && b.has_slope()) return irregular(hull(a, b));
  if (a.has_slope() || b.has_slope()) {
    has_seen_clamp_ = true;
    return irregular(a.has_slope() ? a : b);
  }
  const auto choose = [&](double x, double y) { return is_min ? std::min(x, y) : std::max(x, y); };
  Index index{a.slopes, a.used | b.used, choose(a.low, b.low), choose(a.high, b.high), a.is_regular && b.is_regular};
  index.is_bounded = a.is_bounded && b.is_bounded;
  return index;
}

Index IndexReader::derive(const Expr& expr) {
  if (const std::optional<double> value = constant_of(expr)) return number(*value, /*is_constant=*/true);
  if (const auto* node = expr.as<ir::Variable>()) return variable(*node);
  if (const auto* node = expr.as<ir::Cast>()) return irregular(read(node->value));
  if (const auto* node = expr.as<ir::Call>()) return call(*node);
  if (const auto* node = expr.as<ir::Add>()) return sum_of(read(node->a), read(node->b));
  if (const auto* node = expr.as<ir::Sub>()) return sum_of(read(node->a), scaled(read(node->b), -1, number(0, true)));
  if (const auto* node = expr.as<ir::Min>()) return extremum(read(node->a), read(node->b), /*is_min=*/true);
  if (const auto* node = expr.as<ir::Max>()) return extremum(read(node->a), read(node->b), /*is_min=*/false);
  if (const auto* node = expr.as<ir::Mul>()) {
    const Index a = read(node->a), b = read(node->b);
    if (is_number(a) || is_number(b)) return is_number(b) ? scaled(a, b.low, b) : scaled(b, a.low, a);
  }
  if (const auto* node = expr.as<ir::Div>()) {
    const Index b = read(node->b);
    if (is_number(b) && b.low != 0) return irregular(scaled(read(node->a), 1 / b.low, b));
  }
  if (const auto* node = expr.as<ir::Mod>()) {
    const Index a = read(node->a), b = read(node->b);
    // Neighbours stay neighbours, though a box may need the whole range.
    if (is_number(b) && b.low > 0) return {a.slopes, a.used, 0, is_number(a) ? 0 : b.low - 1, false, b.is_bounded};
  }
  if (const auto* node = expr.as<ir::Select>()) {
    Index index = irregular(hull(read(node->true_value), read(node->false_value)));
    index.used |= unknown(node->condition).used;
    return index;
  }
  return unknown(expr);
}

}  // namespace weft::rules
