#include "dsl/kernel/algorithm/first_extremum.h"

#include <algorithm>

namespace weft {
namespace {

bool reads(const Expr& expr, const ir::Function& func) {
  bool found = false;
  for_each_node<ir::Call>(expr, [&](const ir::Call* call) { found |= call->name == func.name(); });
  return found;
}

/// Whether `condition` is `a < b`, spelt either way.
bool is_less(const Expr& condition, const Expr& a, const Expr& b) {
  return ir::graph_equal(condition, ir::LT::make(a, b)) || ir::graph_equal(condition, ir::GT::make(b, a));
}

/// Whether a position rises with each step, from where the Func starts or later.
bool counts_steps(const Expr& position, const Expr& start, const ir::Definition& update) {
  const std::vector<ir::ReductionVariable>& rvars = update.schedule().rvars();
  const auto* variable = position.as<ir::Variable>();
  return rvars.size() == 1 && variable != nullptr && variable->name == rvars[0].var &&
         ir::can_prove(start <= rvars[0].min);
}

}  // namespace

std::vector<Expr> FirstExtremum::combine(const std::vector<Expr>& best, const std::vector<Expr>& offered) const {
  const Expr is_better =
      is_greatest ? ir::LT::make(best[value], offered[value]) : ir::LT::make(offered[value], best[value]);
  const Expr is_earlier =
      ir::And::make(ir::EQ::make(offered[value], best[value]), ir::LT::make(offered[position], best[position]));
  std::vector<Expr> values;
  for (std::size_t i = 0; i < best.size(); ++i)
    values.push_back(ir::Select::make(ir::Or::make(is_better, is_earlier), offered[i], best[i]));
  return values;
}

std::optional<FirstExtremum> as_first_extremum(const ir::Function& func, const ir::Definition& update) {
  if (func.outputs() < 2 || func.updates().empty() || !update.same_as(func.updates()[0])) return {};
  const auto is_own_var = [](const Expr& arg, const std::string& name) { return ir::equal(arg, Halide::Var(name)); };
  if (!std::ranges::equal(update.args(), func.args(), is_own_var) || reads(update.predicate(), func)) return {};
  FirstExtremum found;
  std::vector<Expr> values, best;
  for (const Expr& value : update.values()) {
    const auto* choice = values.emplace_back(ir::substitute_in_all_lets(value)).as<ir::Select>();
    const auto* kept = choice != nullptr ? choice->false_value.as<ir::Call>() : nullptr;
    if (kept == nullptr || kept->name != func.name() || kept->value_index != std::ssize(best) ||
        value.type().is_bool() || !std::ranges::equal(kept->args, func.args(), is_own_var) ||
        reads(choice->true_value, func) || !ir::graph_equal(choice->condition, values[0].as<ir::Select>()->condition)) {
      return {};
    }
    best.emplace_back(kept);
    found.terms.push_back(choice->true_value);
  }
  const Expr& condition = values[0].as<ir::Select>()->condition;
  for (found.value = 0; found.value < func.outputs(); ++found.value) {
    for (found.position = 0; found.position < func.outputs(); ++found.position) {
      if (found.position == found.value || best[found.position].type() != Halide::Int(32)) continue;
      for (const bool is_greatest : {true, false}) {
        found.is_greatest = is_greatest;
        if (ir::graph_equal(values[0], found.combine(best, found.terms)[0])) return found;
        const Expr &own = best[found.value], &term = found.terms[found.value];
        if ((is_greatest ? is_less(condition, own, term) : is_less(condition, term, own)) &&
            counts_steps(found.terms[found.position], func.values()[found.position], update)) {
          return found;
        }
      }
    }
  }
  return {};
}

}  // namespace weft
