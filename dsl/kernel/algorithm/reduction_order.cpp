#include "dsl/kernel/algorithm/reduction_order.h"

#include <algorithm>
#include <cmath>
#include "generators/ops/pointwise.h"

namespace weft {
namespace {

using ir::Call;

enum class Combiner {
  identity,
  sum,
  product,
  minimum,
  maximum,
  minimum_or_nan,
  maximum_or_nan,
  all,
  any,
  saturating_sum
};
using Found = std::optional<Combiner>;

/// A comparison, turned round to read `lesser < greater` or `lesser <= greater`.
struct Comparison {
  Expr lesser, greater;
};

std::optional<Comparison> as_comparison(const Expr& expr) {
  if (const auto* node = expr.as<ir::LT>()) return {{node->a, node->b}};
  if (const auto* node = expr.as<ir::LE>()) return {{node->a, node->b}};
  if (const auto* node = expr.as<ir::GT>()) return {{node->b, node->a}};
  if (const auto* node = expr.as<ir::GE>()) return {{node->b, node->a}};
  return std::nullopt;
}

/// Whether `select(condition, a, b)` is the least or the greatest of its arms.
Found extremum_of(const Expr& condition, const Expr& a, const Expr& b) {
  const auto order = as_comparison(condition);
  if (order && ir::graph_equal(order->lesser, a) && ir::graph_equal(order->greater, b)) return Combiner::minimum;
  if (order && ir::graph_equal(order->lesser, b) && ir::graph_equal(order->greater, a)) return Combiner::maximum;
  return std::nullopt;
}

/// The operand of an unsigned cast to a wider type, or else an undefined Expr.
Expr before_widening(const Expr& expr, const Halide::Type& narrow) {
  const auto* cast = expr.as<ir::Cast>();
  return cast && cast->value.type() == narrow && cast->type.bits() > narrow.bits() ? cast->value : Expr();
}

using Combine = Expr (*)(const Expr&, const Expr&);

/// Each with its identity.
std::vector<std::pair<Combine, double>> folds_of(const Halide::Type& type) {
  if (type.is_int()) return {{ops::add, 0}, {ops::mul, 1}};
  if (!type.is_float()) return {};
  return {{ops::max, -HUGE_VAL},
          {ops::max_with_ordered_zeros, -HUGE_VAL},
          {[](const Expr& a, const Expr& b) { return Halide::select(Halide::is_nan(a) || a > b, a, b); }, -HUGE_VAL},
          {[](const Expr& a, const Expr& b) { return Halide::select(Halide::is_nan(a) || a < b, a, b); }, HUGE_VAL}};
}

class UpdateMatcher {
 public:
  UpdateMatcher(const ir::Function& func, const ir::Definition& definition) : name_(func.name()) {
    for (const Expr& arg : definition.args()) args_.push_back(ir::substitute_in_all_lets(arg));
    for (const Expr& value : definition.values()) values_.push_back(ir::substitute_in_all_lets(value));
    is_self_indexed_ = reads_func(definition.predicate()) ||
                       !std::ranges::all_of(args_, [&](const Expr& arg) { return is_term(arg); });
  }

  ReductionLaws laws() const {
    if (is_self_indexed_) return ReductionLaws::none;
    const bool writes_constant = std::ranges::all_of(values_, [](const Expr& value) { return ir::is_const(value); });
    if (writes_constant || is_elementwise() || is_complex_product() || fold()) return ReductionLaws::commutative;
    for (int element = 0; element < std::ssize(values_); ++element) {
      if (!combiner_of(values_[element], element) && !is_index_of_last_extremum(element)) return ReductionLaws::none;
    }
    return ReductionLaws::associative;
  }

  /// Whether each element of the Tuple is an independent reduction.
  bool is_elementwise() const {
    for (int element = 0; element < std::ssize(values_); ++element) {
      if (!combiner_of(values_[element], element)) return false;
    }
    return true;
  }

  std::optional<Fold> fold() const {
    if (values_.size() != 1 || is_self_indexed_) return std::nullopt;
    // The term is the last arm of the choices, or the second operand inside the cast.
    Expr accumulator, term = values_[0];
    while (const auto* choice = is_term(term) ? nullptr : term.as<ir::Select>()) term = choice->false_value;
    if (const auto* cast = is_term(term) ? nullptr : term.as<ir::Cast>()) {
      if (const auto* sum = cast->value.as<ir::Add>()) term = sum->b;
      if (const auto* product = cast->value.as<ir::Mul>()) term = product->b;
    }
    for_each_node<Call>(values_[0],
                        [&](const Call* call) { accumulator = is_accumulator(call, 0) ? call : accumulator; });
    if (!accumulator.defined() || !is_term(term)) return std::nullopt;
    for (const auto& [combine, identity] : folds_of(accumulator.type())) {
      if (ir::graph_equal(combine(accumulator, term), values_[0]))
        return Fold{Halide::cast(accumulator.type(), term), ir::make_const(accumulator.type(), identity), combine};
    }
    return std::nullopt;
  }

  Expr with_accumulator_last(int element) const {
    const auto swap = [&]<class Node>(const Node* node) {
      return node && node->type.is_float() && reads_func(node->a) ? Node::make(node->b, node->a) : Expr();
    };
    const Expr& value = values_[element];
    const Expr swapped = Rewriter([&](const Expr& e) {
                           return e.as<ir::Min>() ? swap(e.as<ir::Min>()) : swap(e.as<ir::Max>());
                         }).mutate(value);
    return swapped.same_as(value) ? Expr() : ir::common_subexpression_elimination(swapped);
  }

 private:
  bool reads_func(const Expr& expr) const {
    bool found = false;
    for_each_node<Call>(*expr.get(),
                        [&](const Call* call) { found |= call->call_type == Call::Halide && call->name == name_; });
    return found;
  }

  /// A term is an expression that does not read the Func being updated.
  bool is_term(const Expr& expr) const { return expr.defined() && !reads_func(expr); }

  /// Whether this reads one element of the point that is being updated.
  bool is_accumulator(const Expr& expr, int element) const {
    const auto* call = expr.as<Call>();
    return call && call->call_type == Call::Halide && call->name == name_ && call->value_index == element &&
           std::ranges::equal(call->args, args_, [](const Expr& a, const Expr& b) { return ir::graph_equal(a, b); });
  }

  /// Returns `combiner` if one operand is a term and the other is the accumulator, alone or already combined that way.
  Found combines(Combiner combiner, const Expr& a, const Expr& b, int element) const {
    if (is_term(a) == is_term(b) || !a.defined() || !b.defined()) return std::nullopt;
    const Found inner = combiner_of(is_term(a) ? b : a, element);
    return inner == Combiner::identity || inner == combiner ? Found(combiner) : std::nullopt;
  }

  Found combiner_of(const Expr& expr, int element) const {
    const auto binary = [&](Combiner combiner, const auto* node) {
      return combines(combiner, node->a, node->b, element);
    };
    if (is_accumulator(expr, element)) return Combiner::identity;
    if (const auto* node = expr.as<ir::Add>()) return binary(Combiner::sum, node);
    if (const auto* node = expr.as<ir::Sub>()) return is_term(node->b) ? binary(Combiner::sum, node) : std::nullopt;
    if (const auto* node = expr.as<ir::Mul>()) return binary(Combiner::product, node);
    if (const auto* node = expr.as<ir::Min>()) return binary(Combiner::minimum, node);
    if (const auto* node = expr.as<ir::Max>()) return binary(Combiner::maximum, node);
    if (const auto* node = expr.as<ir::And>()) return binary(Combiner::all, node);
    if (const auto* node = expr.as<ir::Or>()) return binary(Combiner::any, node);
    if (const auto* node = expr.as<ir::Select>()) return combiner_of_choice(*node, element);
    return expr.type().is_uint() ? saturating_sum_of(expr, element) : std::nullopt;
  }

  Found combiner_of_choice(const ir::Select& choice, int element) const {
    const Expr &a = choice.true_value, &b = choice.false_value;
    if (is_term(choice.condition)) {
      const Found first = combiner_of(a, element), second = combiner_of(b, element);
      if (first == Combiner::identity) return second;
      return second == Combiner::identity || second == first ? first : std::nullopt;
    }
    // A comparison with NaN is false, so the false arm must be the accumulator.
    if (is_term(a) && is_accumulator(b, element)) return extremum_of(choice.condition, a, b);
    if (!is_accumulator(a, element) || !is_term(b)) return std::nullopt;
    if (!a.type().is_float()) return extremum_of(choice.condition, a, b);
    // The other form that is accepted propagates NaN: `select(is_nan(a) || a > b, a, b)`.
    const auto* either = choice.condition.as<ir::Or>();
    const Found order =
        either && ir::graph_equal(either->a, Halide::is_nan(a)) ? extremum_of(either->b, a, b) : std::nullopt;
    if (!order) return std::nullopt;
    return order == Combiner::minimum ? Combiner::minimum_or_nan : Combiner::maximum_or_nan;
  }

  /// Matches an unsigned saturating sum, written with an intrinsic or as a widened sum that is clamped and narrowed.
  Found saturating_sum_of(const Expr& expr, int element) const {
    const Call* sum = Call::as_intrinsic(expr, {Call::saturating_add});
    if (const Call* narrowing = Call::as_intrinsic(expr, {Call::saturating_cast})) {
      sum = Call::as_intrinsic(narrowing->args[0], {Call::widening_add});
    }
    if (sum && sum->args[0].type() == expr.type() && sum->args[1].type() == expr.type()) {
      return combines(Combiner::saturating_sum, sum->args[0], sum->args[1], element);
    }
    const auto* cast = expr.as<ir::Cast>();
    const auto* limited = cast ? cast->value.as<ir::Min>() : nullptr;
    const auto* wide = limited ? limited->a.as<ir::Add>() : nullptr;
    if (!wide || ir::as_const_uint(limited->b) != ir::as_const_uint(expr.type().max())) return std::nullopt;
    return combines(Combiner::saturating_sum, before_widening(wide->a, expr.type()),
                    before_widening(wide->b, expr.type()), element);
  }

  /// The term that `expr` multiplies one element of the accumulator by, or else an undefined Expr.
  Expr factor_of(const Expr& expr, int element) const {
    const auto* product = expr.as<ir::Mul>();
    if (product && is_accumulator(product->a, element) && is_term(product->b)) return product->b;
    return product && is_accumulator(product->b, element) && is_term(product->a) ? product->a : Expr();
  }

  bool is_complex_product() const {
    const auto* real = values_.size() == 2 ? values_[0].as<ir::Sub>() : nullptr;
    const auto* imaginary = real ? values_[1].as<ir::Add>() : nullptr;
    if (!imaginary) return false;
    const Expr c = factor_of(real->a, 0), d = factor_of(real->b, 1);
    const auto is = [](const Expr& a, const Expr& b) { return a.defined() && b.defined() && ir::graph_equal(a, b); };
    const auto crosses = [&](const Expr& a, const Expr& b) { return is(factor_of(a, 1), c) && is(factor_of(b, 0), d); };
    return crosses(imaginary->a, imaginary->b) || crosses(imaginary->b, imaginary->a);
  }

  /// Matches the index element of an integer argmin or argmax that keeps the last of its ties. The float form is not
  /// associative, since a NaN discards the terms before it.
  bool is_index_of_last_extremum(int element) const {
    const auto* choice = values_[element].as<ir::Select>();
    if (!choice || !is_accumulator(choice->true_value, element) || !is_term(choice->false_value)) return false;
    const auto order = as_comparison(choice->condition);
    if (!order || choice->condition.as<ir::LE>() || choice->condition.as<ir::GE>()) return false;
    for (int other = 0; other < std::ssize(values_); ++other) {
      const auto keeps_winner = [&](const auto* node, const Expr& accumulator, const Expr& term) {
        return node && !node->type.is_float() && is_accumulator(accumulator, other) && is_term(term) &&
               (ir::graph_equal(node->a, accumulator)
                    ? ir::graph_equal(node->b, term)
                    : ir::graph_equal(node->b, accumulator) && ir::graph_equal(node->a, term));
      };
      if (keeps_winner(values_[other].as<ir::Max>(), order->greater, order->lesser) ||
          keeps_winner(values_[other].as<ir::Min>(), order->lesser, order->greater)) {
        return true;
      }
    }
    return false;
  }

  std::string name_;
  std::vector<Expr> args_;
  std::vector<Expr> values_;
  bool is_self_indexed_ = false;  ///< The Func's own values decide which steps run, or where they write.
};

}  // namespace

ReductionLaws laws_of(const ir::Function& func, const ir::Definition& update) {
  return UpdateMatcher(func, update).laws();
}

std::optional<Fold> as_fold(const ir::Function& func, const ir::Definition& update) {
  return UpdateMatcher(func, update).fold();
}

bool suits_rfactor(const ir::Function& func, const ir::Definition& update) {
  return as_fold(func, update) || ir::prove_associativity(func.name(), update.args(), update.values()).associative();
}

void put_accumulator_last(const ir::Function& func, ir::Definition update) {
  const UpdateMatcher flat(func, update);
  if (!flat.is_elementwise()) return;
  for (int element = 0; element < std::ssize(update.values()); ++element) {
    if (const Expr swapped = flat.with_accumulator_last(element); swapped.defined()) update.values()[element] = swapped;
  }
}

}  // namespace weft
