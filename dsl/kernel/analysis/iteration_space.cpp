#include "dsl/kernel/analysis/iteration_space.h"

#include <bit>

namespace weft {
namespace {

using ir::Call;
using ir::IRNodeType;

/// A float constant is carried as its bits.
Affine constant_of(const Expr& expr) {
  if (const auto value = ir::as_const_int(expr)) return *value;
  if (const auto value = ir::as_const_uint(expr)) return static_cast<std::int64_t>(*value);
  if (const auto value = ir::as_const_float(expr)) return std::bit_cast<std::int64_t>(*value);
  return Affine::guess(expr.type().is_bool() ? 1 : 0);
}

Expr expr_of(std::int64_t constant, const Halide::Type& type) {
  return type.is_float() ? ir::make_const(type, std::bit_cast<double>(constant)) : ir::make_const(type, constant);
}

Affine negation(const Affine& condition) { return condition.guessed ? condition : 1 - condition; }

bool is_index(const Expr& expr) { return expr.type() == Halide::Int(32); }

}  // namespace

IterationSpace::Name& IterationSpace::bind(const std::string& name, const Expr& value, bool is_loop) {
  spend(1);
  return names_[name] = {.value = value, .is_loop = is_loop};
}

void IterationSpace::define(const std::string& name, const Expr& value) { bind(name, value, /*is_loop=*/false); }

void IterationSpace::enter(const ir::For* loop, std::int64_t extent, const std::function<void()>& body) {
  axes_.push_back({&bind(loop->name, loop->min, /*is_loop=*/true), 1, 0, extent, 0});
  body();
  axes_.pop_back();
}

void IterationSpace::hold(const ir::For* loop, const Expr& iteration) {
  bind(loop->name, loop->min + iteration, /*is_loop=*/true);
  ++version_;
}

double IterationSpace::size() const {
  double size = weight_;
  for (const Axis& axis : axes_) size *= static_cast<double>(axis.count);
  return size;
}

void IterationSpace::spend(std::int64_t steps) {
  effort_.steps -= steps;
  if (effort_.steps < 0) throw TooSlow();
}

void IterationSpace::split_by(const Expr& expr, const std::function<void(const Affine&)>& body) {
  const Affine value = evaluate(expr);
  if (value.is_constant()) return body(value);
  apply_cut(*value.refined().cut, [&] { split_by(expr, body); });
}

void IterationSpace::apply_cut(const Cut& cut, const std::function<void()>& body) {
  const Axis whole = axes_[cut.axis];
  const auto narrow = [&](std::int64_t first, std::int64_t count) {
    axes_[cut.axis] = {whole.loop, whole.step, whole.first + first, count, whole.cuts + 1};
    ++version_;
    body();
  };
  if (cut.factors) {
    axes_.push_back({whole.loop, whole.step * cut.at, 0, whole.count / cut.at, whole.cuts});
    narrow(0, cut.at);
    axes_.pop_back();
  } else if (whole.cuts >= effort_.cuts) {
    const ir::ScopedValue<double> weight(weight_, weight_ * static_cast<double>(whole.count));
    sampled_ = true;
    narrow(whole.count / 2, 1);
  } else {
    narrow(0, cut.at);
    narrow(cut.at, whole.count - cut.at);
  }
  axes_[cut.axis] = whole;
  ++version_;
}

Affine IterationSpace::look_up(const ir::Variable* variable) {
  const auto found = names_.find(variable->name);
  if (found == names_.end() || !found->second.value.defined()) {
    const Expr value = arguments_.value_of(variable);
    if (value.defined()) define(variable->name, value);
    return constant_of(value.defined() ? value : Expr(variable));
  }
  Name& name = found->second;
  if (name.known_in < 0 || (name.varies && name.known_in != version_)) {
    const ir::ScopedValue<bool> read_a_loop(read_a_loop_, name.is_loop);
    Affine value = evaluate(Expr(name.value));
    for (int i = 0; name.is_loop && i < std::ssize(axes_); ++i) {
      const Axis& axis = axes_[i];
      if (axis.loop == &name) value = value + axis.step * axis.first + Affine::along({i, axis.step, axis.count});
    }
    name.known = value;
    name.known_in = version_;
    name.varies = read_a_loop_;
  }
  read_a_loop_ |= name.varies;
  return name.known;
}

Affine IterationSpace::evaluate(const Expr& expr) {
  spend(1);
  const auto of_indices = [&](const auto* node, const auto& operation) -> Affine {
    if (!is_index(node->a)) return fold(expr);
    const Affine a = evaluate(node->a);
    return a.cut ? a : operation(a, evaluate(node->b));
  };
  using A = const Affine&;
  switch (expr.node_type()) {
    case IRNodeType::IntImm:
    case IRNodeType::UIntImm:
    case IRNodeType::FloatImm:
    case IRNodeType::StringImm:
    case IRNodeType::Load: return constant_of(expr);
    case IRNodeType::Variable: return look_up(expr.as<ir::Variable>());
    case IRNodeType::Call: return evaluate_call(expr.as<Call>());
    case IRNodeType::Add: return of_indices(expr.as<ir::Add>(), std::plus());
    case IRNodeType::Sub: return of_indices(expr.as<ir::Sub>(), std::minus());
    case IRNodeType::Mul: return of_indices(expr.as<ir::Mul>(), std::multiplies());
    case IRNodeType::Div: return of_indices(expr.as<ir::Div>(), std::divides());
    case IRNodeType::Mod: return of_indices(expr.as<ir::Mod>(), std::modulus());
    case IRNodeType::Min: return of_indices(expr.as<ir::Min>(), minimum);
    case IRNodeType::Max: return of_indices(expr.as<ir::Max>(), maximum);
    case IRNodeType::EQ: return of_indices(expr.as<ir::EQ>(), [](A a, A b) { return is_zero(a - b); });
    case IRNodeType::NE: return of_indices(expr.as<ir::NE>(), [](A a, A b) { return negation(is_zero(a - b)); });
    case IRNodeType::LT: return of_indices(expr.as<ir::LT>(), [](A a, A b) { return is_negative(a - b); });
    case IRNodeType::LE: return of_indices(expr.as<ir::LE>(), [](A a, A b) { return is_negative(a - b - 1); });
    case IRNodeType::GT: return of_indices(expr.as<ir::GT>(), [](A a, A b) { return is_negative(b - a); });
    case IRNodeType::GE: return of_indices(expr.as<ir::GE>(), [](A a, A b) { return is_negative(b - a - 1); });
    case IRNodeType::Not: return negation(evaluate(expr.as<ir::Not>()->a));
    case IRNodeType::And: return evaluate_logic(expr.as<ir::And>()->a, expr.as<ir::And>()->b, /*deciding=*/false);
    case IRNodeType::Or: return evaluate_logic(expr.as<ir::Or>()->a, expr.as<ir::Or>()->b, /*deciding=*/true);
    case IRNodeType::Select: {
      const auto* select = expr.as<ir::Select>();
      return choose(select->condition, select->true_value, select->false_value);
    }
    case IRNodeType::Let: {
      // Values are evaluated lazily, so this name may already be bound to something else. Restore that afterwards.
      const auto* let = expr.as<ir::Let>();
      const ir::ScopedValue<Name> outer(names_[let->name], {.value = let->value});
      return evaluate(let->body);
    }
    default: return fold(expr);
  }
}

/// Evaluates && or ||. `deciding` is the value that short-circuits it.
Affine IterationSpace::evaluate_logic(const Expr& a, const Expr& b, bool deciding) {
  const auto decides = [&](const Affine& side) {
    return side.is_constant() && !side.guessed && (side.base != 0) == deciding;
  };
  const Affine first = evaluate(a);
  if (decides(first)) return first;
  const Affine second = evaluate(b);
  return decides(second) || (!first.cut && (second.cut || second.guessed)) ? second : first;
}

Affine IterationSpace::choose(const Expr& condition, const Expr& yes, const Expr& no) {
  const Affine holds = evaluate(condition);
  if (holds.cut) return holds;
  Affine value = evaluate(holds.base != 0 ? yes : no);
  value.guessed |= holds.guessed;
  if (value.guessed && yes.type().is_bool()) value.base = 1;
  return value;
}

Affine IterationSpace::evaluate_call(const Call* call) {
  if (Call::as_tag(call) || call->is_intrinsic({Call::promise_clamped, Call::unsafe_promise_clamped})) {
    return evaluate(call->args[0]);
  }
  if (call->is_intrinsic({Call::require, Call::return_second})) return evaluate(call->args[1]);
  if (call->is_intrinsic(Call::if_then_else)) return choose(call->args[0], call->args[1], call->args.back());
  if (call->is_strict_float_intrinsic()) return evaluate(ir::unstrictify_float(call));
  const bool computes = call->call_type == Call::PureIntrinsic || call->call_type == Call::PureExtern;
  return computes ? fold(call) : constant_of(call);
}

/// Handles every other node with Halide's simplifier, once the box has been cut until the operands are constants.
Affine IterationSpace::fold(const Expr& expr) {
  struct Operands : ir::IRMutator {
    IterationSpace* iterations = nullptr;
    std::optional<Affine> varying;
    bool guessed = false;

    using ir::IRMutator::mutate;
    Expr mutate(const Expr& operand) override {
      const Affine value = iterations->evaluate(operand);
      guessed |= value.guessed;
      if (!value.is_constant()) varying = value.refined();
      return guessed || varying ? operand : expr_of(value.base, operand.type());
    }
    Expr replace_in(const Expr& node) { return ir::IRMutator::mutate(node); }
  } operands;
  operands.iterations = this;
  const Expr constant = operands.replace_in(expr);
  if (operands.guessed) return constant_of(expr);
  if (operands.varying) return *operands.varying;
  spend(20);
  return constant_of(ir::simplify(constant));
}

}  // namespace weft
