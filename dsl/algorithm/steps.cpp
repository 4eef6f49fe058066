#include "dsl/algorithm/steps.h"

#include <algorithm>
#include <ranges>

namespace weft {
namespace {

using ir::Call;

void for_each_part(const Expr& root, const std::function<void(const Expr&)>& visit) {
  Rewriter([&](const Expr& part) {
    visit(part);
    return Expr();
  }).mutate(root);
}

bool rounds(const Expr& expr) {
  const auto* call = expr.as<Call>();
  return expr.type().is_float() &&
         (expr.as<ir::Add>() || expr.as<ir::Sub>() || expr.as<ir::Mul>() || expr.as<ir::Div>() || expr.as<ir::Mod>() ||
          (call && (call->call_type == Call::PureExtern || call->is_intrinsic(Call::lerp))));
}

template <class... Nodes>
bool takes_floats(const Expr& expr) {
  return ((expr.as<Nodes>() && expr.as<Nodes>()->a.type().is_float()) || ...);
}

bool is_step(const Expr& expr) {
  if (takes_floats<ir::LT, ir::LE, ir::GT, ir::GE, ir::EQ, ir::NE, ir::Mod>(expr)) return true;
  if (const auto* cast = expr.as<ir::Cast>()) return cast->value.type().is_float() && !expr.type().is_float();
  const auto* call = expr.as<Call>();
  if (!call || call->args.empty() || !call->args[0].type().is_float()) return false;
  const std::string function = call->name.substr(0, call->name.rfind('_'));
  return call->is_intrinsic({Call::round, Call::saturating_cast}) || function == "floor" || function == "ceil" ||
         function == "trunc";
}

/// Goes from the outputs to the inputs.
class StepFinder {
 public:
  explicit StepFinder(const FuncGraph& graph) {
    for (const ir::Function& func : std::views::reverse(graph.funcs)) {
      const bool is_passed_on = !used_.contains(func.name()) && func.is_pure();
      for (const ir::Definition& stage : stages_of(func)) {
        for (const Expr& value : stage.values()) {
          const Expr flat = ir::substitute_in_all_lets(value);
          const bool is_last =
              is_passed_on && (!graph.is_output(func) || (value.type().is_int_or_uint() && !value.type().is_bool()));
          if (is_last) {
            skip_last_conversion(func, flat);
          } else {
            search(func, flat);
          }
        }
        for (const Expr& index : stage.args()) search(func, ir::substitute_in_all_lets(index));
        search(func, ir::substitute_in_all_lets(stage.predicate()));
      }
      if (!feeding_.contains(func.name())) continue;
      if (rounds_floats(func)) found.insert(func.name());
      for (const ir::Function& callee : callees(func)) feeding_.insert(callee.name());
    }
  }

  std::set<std::string> found;

 private:
  void search(const ir::Function& func, const Expr& expr) {
    Rewriter mark([&](const Expr& part) {
      if (rounds(part)) found.insert(func.name());
      if (const auto* call = part.as<Call>(); call && call->func.defined()) feeding_.insert(call->name);
      return Expr();
    });
    for_each_part(expr, [&](const Expr& part) {
      if (const auto* call = part.as<Call>(); call && call->func.defined()) used_.insert(call->name);
      if (is_step(part)) mark.mutate(part);
    });
  }

  /// Passes over what only converts, clamps or chooses a value on its way to an integer output.
  void skip_last_conversion(const ir::Function& func, const Expr& expr) {
    if (!skipped_.insert(expr).second) return;
    std::vector<Expr> passed, others;
    const auto* call = expr.as<Call>();
    if (const auto* cast = expr.as<ir::Cast>()) {
      passed = {cast->value};
    } else if (const auto* min = expr.as<ir::Min>()) {
      passed = {min->a, min->b};
    } else if (const auto* max = expr.as<ir::Max>()) {
      passed = {max->a, max->b};
    } else if (const auto* select = expr.as<ir::Select>()) {
      passed = {select->true_value, select->false_value};
      others = {select->condition};
    } else if (call && call->is_intrinsic(Call::mux)) {
      passed.assign(call->args.begin() + 1, call->args.end());
      others = {call->args[0]};
    } else if (call && call->is_intrinsic({Call::round, Call::saturating_cast})) {
      passed = call->args;
    } else {
      others = call && call->func.defined() ? call->args : std::vector{expr};
    }
    for (const Expr& value : passed) skip_last_conversion(func, value);
    for (const Expr& other : others) search(func, other);
  }

  std::set<std::string> used_;     ///< The Funcs whose values are computed with, and not only passed on.
  std::set<std::string> feeding_;  ///< Those whose values reach a step.
  std::set<Expr, Halide::ExprCompare> skipped_;
};

}  // namespace

bool rounds_floats(const ir::Function& func) {
  bool found = false;
  for (const ir::Definition& stage : stages_of(func)) {
    for (const Expr& value : stage.values()) for_each_part(value, [&](const Expr& part) { found |= rounds(part); });
  }
  return found;
}

std::set<std::string> funcs_before_steps(const FuncGraph& graph) { return StepFinder(graph).found; }

}  // namespace weft
