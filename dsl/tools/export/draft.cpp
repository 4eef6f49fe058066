#include "dsl/tools/export/draft.h"

#include <algorithm>

#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/algorithm/signature_of.h"
#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/lexer.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

struct Inexpressible {
  Expr expr;
};

template <class Node>
std::optional<Term> binary(const Expr& expr, const char* name, const Draft& draft) {
  const auto* node = expr.as<Node>();
  return node ? std::optional(call_term(name, {draft.expr(node->a), draft.expr(node->b)})) : std::nullopt;
}

Term constant_term(const Expr& expr) {
  if (expr.type().is_bool()) return boolean_term(ir::is_const_one(expr));
  if (const auto value = ir::as_const_int(expr)) return integer_term(*value);
  if (const auto value = ir::as_const_uint(expr); value && *value <= INT64_MAX) return integer_term(*value);
  if (const auto value = ir::as_const_float(expr); value && std::isfinite(*value)) return real_term(*value);
  throw Inexpressible{expr};
}

Term variable_term(const ir::Variable* variable, const Draft& draft) {
  if (variable->param.defined() && !variable->param.is_buffer()) return name_term(variable->name);
  const std::optional<Formula> field = formula_of(variable);
  if (!field) throw Inexpressible{variable};
  Term buffer = draft.buffer(field->argument);
  if (draft.knows(field->argument.substr(0, field->argument.find('.'))))
    buffer = method_term("output_buffer", {buffer});
  const char* name = field->op == Formula::Op::extent ? "extent" : field->op == Formula::Op::min ? "min" : "stride";
  return method_term(name, {method_term("dim", {buffer, integer_term(field->value)})});
}

Term call_to_term(const ir::Call* call, const Draft& draft) {
  const auto argument = [&](int i) { return draft.expr(call->args[i]); };
  if (call->is_tag()) return argument(0);
  if (call->is_intrinsic(ir::Call::abs)) return call_term("abs", {argument(0)});
  if (call->is_intrinsic(ir::Call::shift_left)) return call_term("<<", {argument(0), argument(1)});
  if (call->is_intrinsic(ir::Call::shift_right)) return call_term(">>", {argument(0), argument(1)});
  const std::int64_t mask = call->is_intrinsic(ir::Call::bitwise_and) ? ir::as_const_int(call->args[1]).value_or(0) : 0;
  if (mask > 0 && mask < INT32_MAX && (mask & (mask + 1)) == 0)
    return call_term("%", {argument(0), integer_term(mask + 1)});
  throw Inexpressible{call};
}

}  // namespace

Draft::Draft(const Algorithm::State& algorithm, const Renaming& names) : algorithm_(algorithm) {
  for (const auto& [name, value] : algorithm.params) taken_.insert(name);
  for (const auto& [alias, output] : algorithm.aliases) taken_.insert(alias);
  for (const Halide::Parameter& input : algorithm.graph.inputs) taken_.insert(input.name());
  for (const ir::Function& func : algorithm.graph.funcs) {
    taken_.insert(func.name());
    taken_.insert(func.args().begin(), func.args().end());
    for (const ir::Definition& update : func.updates()) {
      for (const ir::ReductionVariable& rvar : update.schedule().rvars())
        taken_.insert(rvar.var.substr(0, rvar.var.find('$')));
    }
  }
  for (const auto& [theirs, ours] : names.funcs) {
    const Halide::Parameter* input = input_read_by(*algorithm.graph.find(ours));
    funcs_[theirs] = input ? input->name() : ours;
  }
  for (const auto& [theirs, ours] : names.vars) vars_[theirs] = algorithm_var(ours).text;
  vars_[std::string(outermost_name)] = outermost_name;
}

void Draft::add(const Term& subject, const std::string& directive, std::vector<Term> arguments) {
  schedule.directives.push_back({subject, directive, std::move(arguments)});
}

Term Draft::make(const Term& subject, const std::string& directive, std::vector<Term> arguments,
                 const std::string& wanted) {
  add(subject, directive, std::move(arguments));
  return name_term(schedule.directives.back().result = claim_name(wanted, taken_));
}

bool Draft::attempt(const std::string& what, const std::function<void()>& write) {
  const std::size_t size = schedule.directives.size();
  try {
    write();
    return true;
  } catch (const Inexpressible& part) {
    schedule.directives.resize(size);
    notes.push_back(fmt::format("{}, since a schedule file cannot say {}", what, text_of(part.expr)));
    return false;
  }
}

Term Draft::func(const std::string& func) const {
  if (!knows(func)) fail("the schedule refers to {}, a Func that the outputs do not need", func);
  return name_term(funcs_.at(func));
}

Term Draft::stage(const std::string& name, int index) const {
  return index <= 0 ? func(name) : method_term("update", {func(name), integer_term(index - 1)});
}

Term Draft::var(const std::string& loop, const std::string& wanted) {
  const std::string leaf = leaf_name(loop);
  const auto [entry, is_new] = vars_.try_emplace(leaf);
  if (is_new) {
    std::string name = identifier(is_generated_var(leaf) ? wanted : leaf);
    if (!is_bare_name(name) || is_enumerator(name_term(name))) name += "_";
    entry->second = claim_name(name, taken_);
  }
  return name_term(entry->second);
}

Term Draft::algorithm_var(const std::string& name) const {
  for (const ir::Function& func : algorithm_.graph.funcs) {
    for (const ir::Definition& update : func.updates()) {
      if (std::ranges::count(update.schedule().rvars(), name, &ir::ReductionVariable::var) > 0)
        return name_term(spelling(name, func));
    }
  }
  return name_term(name);
}

Term Draft::buffer(const std::string& name) const {
  const std::size_t dot = std::min(name.find('.'), name.size());
  const std::string owner = name.substr(0, dot);
  if (!knows(owner)) return name_term(name);
  return name_term(funcs_.at(owner) + (name.substr(dot) == ".0" ? "" : name.substr(dot)));
}

Term Draft::expr(const Expr& expr) const {
  bool varies = false;
  for_each_node<ir::Variable>(*expr.get(), [&](const ir::Variable*) { varies = true; });
  if (!varies) return constant_term(ir::simplify(expr));
  if (expr.as<ir::Let>()) return this->expr(ir::substitute_in_all_lets(expr));
  if (const auto* node = expr.as<ir::Variable>()) return variable_term(node, *this);
  if (const auto* node = expr.as<ir::Call>()) return call_to_term(node, *this);
  if (const auto* node = expr.as<ir::Not>()) return call_term("!", {this->expr(node->a)});
  if (const auto* node = expr.as<ir::Select>()) {
    return call_term("select",
                     {this->expr(node->condition), this->expr(node->true_value), this->expr(node->false_value)});
  }
  if (const auto* node = expr.as<ir::Cast>(); node && dtype_of(expr.type())) {
    return call_term("cast", {name_term(to_string(*dtype_of(expr.type()))), this->expr(node->value)});
  }
  for (const std::optional<Term>& term :
       {binary<ir::Add>(expr, "+", *this), binary<ir::Sub>(expr, "-", *this), binary<ir::Mul>(expr, "*", *this),
        binary<ir::Div>(expr, "/", *this), binary<ir::Mod>(expr, "%", *this), binary<ir::Min>(expr, "min", *this),
        binary<ir::Max>(expr, "max", *this), binary<ir::EQ>(expr, "==", *this), binary<ir::NE>(expr, "!=", *this),
        binary<ir::LT>(expr, "<", *this), binary<ir::LE>(expr, "<=", *this), binary<ir::GT>(expr, ">", *this),
        binary<ir::GE>(expr, ">=", *this), binary<ir::And>(expr, "&&", *this), binary<ir::Or>(expr, "||", *this)}) {
    if (term) return *term;
  }
  throw Inexpressible{expr};
}

}  // namespace weft
