#include "dsl/kernel/tensor_core/match/softmax_weights.h"

#include <algorithm>
#include <cmath>

#include "dsl/kernel/tensor_core/match/buffer_access.h"

namespace weft::tensor_core {
namespace {

bool by_key(const Expr& expr) { return moves_along(expr, axis::depth); }

const ir::Call* as_math(const Expr& expr, const std::string& name) {
  const auto* call = expr.as<ir::Call>();
  return call && call->call_type == ir::Call::PureExtern && call->name == name + "_f32" ? call : nullptr;
}

/// The value of a float constant, however it is spelt.
std::optional<double> constant_of(const Expr& expr) {
  if (as_math(expr, "inf")) return INFINITY;
  if (as_math(expr, "neg_inf")) return -INFINITY;
  if (const auto* sub = expr.as<ir::Sub>(); sub && ir::is_const_zero(sub->a) && constant_of(sub->b)) {
    return -*constant_of(sub->b);
  }
  return is_launch_constant(expr) ? ir::as_const_float(ir::simplify(expr)) : std::nullopt;
}

/// If one arm of a select is the constant `fill`, returns the condition for taking the other arm, and that arm.
std::optional<std::pair<Expr, Expr>> as_mask(const Expr& expr, double fill) {
  const auto* select = expr.as<ir::Select>();
  if (select && constant_of(select->false_value) == fill) return {{select->condition, select->true_value}};
  if (select && constant_of(select->true_value) == fill) return {{!select->condition, select->false_value}};
  return std::nullopt;
}

/// Whether an expression is a positive constant, the square root of an extent, or a product or a quotient of those.
bool is_positive(const Expr& expr) {
  if (const auto* mul = expr.as<ir::Mul>()) return is_positive(mul->a) && is_positive(mul->b);
  if (const auto* div = expr.as<ir::Div>()) return is_positive(div->a) && is_positive(div->b);
  if (const auto constant = constant_of(expr)) return *constant > 1e-20 && *constant < 1e20;
  // Only the root of an extent is sure not to be zero.
  const ir::Call* root = as_math(expr, "sqrt") ? as_math(expr, "sqrt") : as_math(expr, "fast_inverse_sqrt");
  const auto* cast = root ? root->args[0].as<ir::Cast>() : nullptr;
  const auto* extent = cast ? cast->value.as<ir::Variable>() : nullptr;
  return extent && extent->name.find(".extent.") != std::string::npos;
}

Weights read_exponent(const Expr& exponent) {
  const auto plain = [](const Expr& sum) { return sum; };
  if (const auto mask = as_mask(exponent, -INFINITY)) {
    Weights weights = read_exponent(mask->second);
    weights.scores.require(mask->first);
    return weights;
  }
  const auto [core, factor] = split_factor(exponent);
  if (const auto* sub = core.as<ir::Sub>(); sub && !by_key(sub->b)) {
    Weights weights{read_scores(sub->a), sub->b, plain};
    if (!factor.defined()) return weights;
    weights.scores.value *= factor;
    weights.shift *= factor;
    return weights;
  }
  return {read_scores(exponent), 0.0F, plain};
}

}  // namespace

void Scores::require(const Expr& condition) {
  const Expr plain = ir::remove_likelies(condition);
  if (const auto* both = plain.as<ir::And>()) {
    require(both->a);
    require(both->b);
    return;
  }
  const auto is_known = [&](const Expr& known) {
    return ir::graph_equal(known, plain) || ir::can_prove(known == plain);
  };
  if (!ir::is_const_one(plain) && std::ranges::none_of(conditions, is_known)) conditions.push_back(plain);
}

bool Scores::same_as(const Scores& other) const {
  Scores both = *this;
  for (const Expr& condition : other.conditions) both.require(condition);
  return ir::graph_equal(value, other.value) && both.conditions.size() == conditions.size() &&
         both.conditions.size() == other.conditions.size();
}

Scores read_scores(const Expr& value) {
  const auto mask = as_mask(value, -INFINITY);
  if (!mask) return {value, {}};
  Scores scores = read_scores(mask->second);
  scores.require(mask->first);
  return scores;
}

std::optional<Weights> read_weights(const Expr& value) {
  const auto within = [](const Expr& inner, const std::function<Expr(const Expr&)>& around) {
    std::optional<Weights> weights = read_weights(inner);
    if (weights) weights->outer = [around, before = weights->outer](const Expr& sum) { return around(before(sum)); };
    return weights;
  };
  if (const ir::Call* exp = as_math(value, "exp")) return read_exponent(exp->args[0]);
  if (const auto* cast = value.as<ir::Cast>(); cast && cast->type.is_float() && cast->value.type().is_float()) {
    return read_weights(cast->value);
  }
  if (const auto mask = as_mask(value, 0)) {
    const Expr condition = mask->first;
    if (!by_key(condition))
      return within(mask->second, [=](const Expr& sum) { return Halide::select(condition, sum, 0.0F); });
    std::optional<Weights> weights = read_weights(mask->second);
    if (weights) weights->scores.require(condition);
    return weights;
  }
  if (value.type() != Halide::Float(32)) return std::nullopt;
  if (const auto* div = value.as<ir::Div>(); div && !by_key(div->b)) {
    return within(div->a, [divisor = div->b](const Expr& sum) { return sum / divisor; });
  }
  const auto* mul = value.as<ir::Mul>();
  if (!mul || by_key(mul->a) == by_key(mul->b)) return std::nullopt;
  const Expr factor = by_key(mul->a) ? mul->b : mul->a;
  return within(by_key(mul->a) ? mul->a : mul->b, [=](const Expr& sum) { return sum * factor; });
}

Expr maximised_term(const Reduction& reduction) {
  const auto other_of = [](const Expr& a, const Expr& b) {
    return ir::equal(a, Reduction::running()) ? b : ir::equal(b, Reduction::running()) ? a : Expr();
  };
  if (const auto* max = reduction.update.as<ir::Max>()) return other_of(max->a, max->b);
  const auto* select = reduction.update.as<ir::Select>();
  Expr term = select ? other_of(select->true_value, select->false_value) : Expr();
  if (!term.defined()) return {};
  // The select may also test for NaN. It counts as a maximum if it gives 2 for both (1, 2) and (2, 1).
  for (const auto& [own, other] : {std::pair(1.0F, 2.0F), std::pair(2.0F, 1.0F)}) {
    const Expr result = replaced(term, other, reduction.update);
    bool has_constant = false;
    for_each_node<ir::FloatImm>(replaced(term, Reduction::running(), reduction.update),
                                [&](const ir::FloatImm*) { has_constant = true; });
    if (has_constant || ir::as_const_float(ir::simplify(replaced(Reduction::running(), own, result))) != 2.0) return {};
  }
  return term;
}

std::pair<Expr, Expr> split_factor(const Expr& score) {
  const auto with = [](const Expr& rest, const Expr& factor) -> std::pair<Expr, Expr> {
    const auto [core, inner] = split_factor(rest);
    return {core, inner.defined() ? inner * factor : factor};
  };
  if (const auto* div = score.as<ir::Div>(); div && is_positive(div->b)) return with(div->a, 1.0F / div->b);
  if (const auto* mul = score.as<ir::Mul>()) {
    if (is_positive(mul->b)) return with(mul->a, mul->b);
    if (is_positive(mul->a)) return with(mul->b, mul->a);
  }
  return {score, {}};
}

}  // namespace weft::tensor_core
