#include "dsl/kernel/window/interior.h"

namespace weft::window {
namespace {

class InteriorFinder {
 public:
  explicit InteriorFinder(std::string variable) : variable_(std::move(variable)) {}

  std::optional<Interior> find(const Expr& index) const {
    if (index.type() != Halide::Int(32) || is_fixed(index)) return {};
    if (index.as<ir::Variable>()) return Interior{0, ir::const_true()};
    if (const auto* add = index.as<ir::Add>()) return is_fixed(add->a) ? moved(add->b, add->a) : moved(add->a, add->b);
    if (const auto* sub = index.as<ir::Sub>()) return moved(sub->a, -sub->b);
    if (const auto* min = index.as<ir::Min>())
      return is_fixed(min->a) ? within(min->b, {}, min->a) : within(min->a, {}, min->b);
    if (const auto* max = index.as<ir::Max>())
      return is_fixed(max->a) ? within(max->b, max->a, {}) : within(max->a, max->b, {});
    std::optional<Interior> folded = find_folded(index);
    if (folded) folded->only_clamps = false;
    return folded;
  }

 private:
  bool is_fixed(const Expr& expr) const { return !expr.defined() || !ir::expr_uses_var(expr, variable_); }

  std::optional<Interior> find_folded(const Expr& index) const {
    if (const auto* mod = index.as<ir::Mod>()) return within(mod->a, 0, mod->b - 1);
    if (const auto* cast = index.as<ir::Cast>()) {
      const auto* abs = ir::Call::as_intrinsic(cast->value, {ir::Call::abs});
      return abs ? within(abs->args[0], 0, {}) : std::nullopt;
    }
    const auto* choice = index.as<ir::Select>();
    if (!choice) return {};
    std::optional<Interior> taken = find(choice->true_value), other = find(choice->false_value);
    if (taken) taken->condition = taken->condition && choice->condition;
    if (other) other->condition = other->condition && !choice->condition;
    // In a wrap both branches step by one, and the one for the border has the width in its offset.
    return taken && (!other || ir::is_const(ir::simplify(taken->offset))) ? taken : other;
  }

  std::optional<Interior> moved(const Expr& index, const Expr& by) const {
    std::optional<Interior> interior = is_fixed(by) ? find(index) : std::nullopt;
    if (interior) interior->offset += by;
    return interior;
  }

  std::optional<Interior> within(const Expr& index, const Expr& first, const Expr& last) const {
    std::optional<Interior> interior = is_fixed(first) && is_fixed(last) ? find(index) : std::nullopt;
    if (!interior) return {};
    const Expr value = ir::Variable::make(Halide::Int(32), variable_) + interior->offset;
    if (first.defined()) interior->condition = interior->condition && value >= first;
    if (last.defined()) interior->condition = interior->condition && value <= last;
    return interior;
  }

  std::string variable_;
};

}  // namespace

std::optional<Interior> interior_of(const Expr& index, const std::string& variable) {
  std::optional<Interior> interior = InteriorFinder(variable).find(index);
  if (!interior) return {};
  return Interior{ir::simplify(interior->offset), ir::simplify(interior->condition), interior->only_clamps};
}

Expr throughout(const Expr& condition, const std::string& variable, const Expr& first, const Expr& last) {
  ir::Scope<ir::Interval> range;
  range.push(variable, {first, last});
  return ir::simplify(ir::and_condition_over_domain(condition, range));
}

}  // namespace weft::window
