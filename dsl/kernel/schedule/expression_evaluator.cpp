#include "dsl/kernel/schedule/expression_evaluator.h"

#include <fmt/format.h>

#include <span>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/fold.h"
#include "dsl/kernel/schedule/parser.h"
#include "dsl/kernel/schedule/results.h"
#include "dsl/kernel/schedule/schedule_limits.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Expression::Kind;

/// Long names and strings count as several parts, so that the limits bound memory too.
std::size_t parts_in(const std::string& text) { return 1 + text.size() / 64; }

std::size_t parts_in(const Term& term, std::size_t depth, const Span& span) {
  if (depth > schedule_limits::term_depth) {
    refuse(span, fmt::format("this value is nested more than {} deep", schedule_limits::term_depth),
           "use a simpler expression");
  }
  std::size_t parts = parts_in(term.text);
  for (const Term& operand : term.operands) parts += parts_in(operand, depth + 1, span);
  return parts;
}

/// Every value passes through here, so none can grow past the limits.
Term check_limits(Term value, const Span& span, Evaluation& evaluation) {
  const std::size_t parts = parts_in(value, 1, span);
  if (parts > schedule_limits::term_parts) {
    refuse(span, fmt::format("this value has more than {} parts", schedule_limits::term_parts),
           "use a simpler expression");
  }
  evaluation.steps += parts - 1;
  evaluation.charge({}, span);
  value.span = span;
  return value;
}

std::vector<Term> evaluate_operands(const Expression& expression, Evaluation& evaluation) {
  std::vector<Term> values;
  values.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) values.push_back(evaluate(operand, evaluation));
  return values;
}

Term evaluate_name(const Expression& name, Evaluation& evaluation) {
  if (name.text == "true" || name.text == "false") return boolean_term(name.text == "true");
  if (name.text.find("::") != std::string::npos) return qualified_value(name.text, name.span);
  if (const Variable* binding = evaluation.find(name.text)) {
    if (binding->value) return *binding->value;
    refuse(name.span, name.text + " has no value yet", fmt::format("write {} = ... first", name.text));
  }
  const auto& constants = evaluation.context.constants;
  const auto constant = constants.find(name.text);
  if (constant == constants.end()) return name_term(name.text);
  return evaluate_text({fmt::format("<value of {}>", name.text), constant->second}, {});
}

Term add_directive(Term subject, EvaluatedCall call, Evaluation& evaluation) {
  std::vector<Directive>& directives = evaluation.schedule.directives;
  if (directives.size() == schedule_limits::directives) {
    refuse(call.span, fmt::format("this schedule has more than {} directives", schedule_limits::directives),
           "check the bounds of its loops");
  }
  Directive directive{subject, std::move(call.name), std::move(call.arguments), "", call.span};
  match_arguments(directive);
  for (Term& argument : directive.arguments) argument = without_prefixes(std::move(argument));
  if (spec_of(directive).makes_result) subject = provisional_result(directive, directives.size());
  directives.push_back(std::move(directive));
  return subject;
}

EvaluatedCall evaluate_call(const Expression& call, Evaluation& evaluation) {
  return {call.text, evaluate_operands(call, evaluation), call.head};
}

Term evaluate_function(const Expression& expression, Evaluation& evaluation) {
  EvaluatedCall call = evaluate_call(expression, evaluation);
  if (!find_directive(call.name)) return call_function(std::move(call), evaluation.context);
  return add_directive(with_span(name_term(""), expression.head), std::move(call), evaluation);
}

/// The value of a method that reads the algorithm, such as `f.type()`, or nothing if there is no such method.
std::optional<Term> evaluate_property(const Term& subject, const EvaluatedCall& call, const Evaluation& evaluation) {
  static const std::set<std::string> methods = {
      "type", "types", "dimensions", "args", "num_update_definitions", "has_update_definition"};
  if (!methods.contains(call.name) || !call.arguments.empty()) return {};
  // A clone is like its original in all of these, and a wrapper in all but its updates.
  const Term* owner = &root_of(subject);
  while (is_result(*owner)) {
    const Directive& maker = evaluation.schedule.directives[maker_of(*owner)];
    if (maker.name != "clone_in" && (maker.name != "in" || call.name.find("update") != std::string::npos)) break;
    owner = &maker.subject;
  }
  const auto found = evaluation.context.properties.find(owner->text + "." + call.name);
  if (found == evaluation.context.properties.end() || is_result(*owner)) {
    refuse(call.span, fmt::format("{}.{}() is not known", excerpt(subject), call.name),
           "call it on a Func or an input of the generator, by the name that `weft list` shows");
  }
  Term value = evaluate_text({fmt::format("<value of {}>", found->first), found->second}, {});
  for (Term& item : value.operands) item.span = call.span;
  return value;
}

Term evaluate_method(Term subject, const Expression& link, Evaluation& evaluation) {
  EvaluatedCall call = evaluate_call(link, evaluation);
  if (std::optional<Term> value = evaluate_property(subject, call, evaluation)) return std::move(*value);
  if (std::optional<Term> value = call_method(subject, call, evaluation.context)) return std::move(*value);
  return add_directive(std::move(subject), std::move(call), evaluation);
}

Term evaluate_binary(Term left, const Expression& link, Evaluation& evaluation) {
  const std::string& op = link.text;
  if ((op == "&&" || op == "||") && is_constant(left) && is_true(left) == (op == "||")) return boolean_term(op == "||");
  return fold_binary(op, std::move(left), evaluate(link.operands[0], evaluation), link.head);
}

/// If `subject` names an RDom, the list of its RVars. Otherwise `subject` itself.
Term rvars_of(Term subject, const Evaluation& evaluation) {
  const auto found = evaluation.context.properties.find(subject.text + ".rvars");
  if (subject.kind != Term::Kind::name || found == evaluation.context.properties.end()) return subject;
  if (evaluation.context.constants.contains(subject.text + ".size"))
    return subject;  // A family of Funcs has the name too.
  return with_span(evaluate_text({found->first, found->second}, {}), subject.span);
}

Term evaluate_link(Term subject, const Expression& link, Evaluation& evaluation) {
  switch (link.kind) {
    case Kind::binary: return evaluate_binary(std::move(subject), link, evaluation);
    case Kind::member: return member_of(subject, link.text, link.head, evaluation.context);
    case Kind::index: return item_of(rvars_of(std::move(subject), evaluation), evaluate(link.operands[0], evaluation));
    default: return evaluate_method(std::move(subject), link, evaluation);
  }
}

Term evaluate_chain(const Expression& chain, Evaluation& evaluation) {
  Term value = evaluate(chain.operands[0], evaluation);
  for (const Expression& link : std::span(chain.operands).subspan(1)) {
    // A directive returns its subject, so keep the subject's own span for later messages about it.
    const DirectiveSpec* spec = link.kind == Kind::method ? find_directive(link.text) : nullptr;
    const Span span = !spec ? link.span : spec->makes_result ? link.head : value.span;
    value = check_limits(evaluate_link(std::move(value), link, evaluation), span, evaluation);
  }
  return value;
}

Term evaluate_conditional(const Expression& expression, Evaluation& evaluation) {
  Term condition = evaluate(expression.operands[0], evaluation);
  if (is_constant(condition)) return evaluate(expression.operands[is_true(condition) ? 1 : 2], evaluation);
  Term if_true = evaluate(expression.operands[1], evaluation);
  return fold_select(std::move(condition), std::move(if_true), evaluate(expression.operands[2], evaluation));
}

Term evaluate_node(const Expression& expression, Evaluation& evaluation) {
  switch (expression.kind) {
    case Kind::literal: return literal_value(expression.text, expression.span);
    case Kind::name: return evaluate_name(expression, evaluation);
    case Kind::type: return name_term(expression.text);
    case Kind::list: return list_term(evaluate_operands(expression, evaluation));
    case Kind::unary: return fold_unary(expression.text, evaluate(expression.operands[0], evaluation), expression.head);
    case Kind::conditional: return evaluate_conditional(expression, evaluation);
    case Kind::call: return evaluate_function(expression, evaluation);
    default: return evaluate_chain(expression, evaluation);
  }
}

}  // namespace

Variable* Evaluation::find(const std::string& name) {
  const auto found = bindings.find(name);
  return found == bindings.end() || found->second.empty() ? nullptr : &found->second.back();
}

void Evaluation::charge(const std::string& text, const Span& span) {
  steps += parts_in(text);
  if (steps <= schedule_limits::steps) return;
  refuse(span, fmt::format("this schedule takes more than {} steps to evaluate", schedule_limits::steps),
         "check the bounds of its loops");
}

Term evaluate(const Expression& expression, Evaluation& evaluation) {
  evaluation.steps += parts_in(expression.text) - 1;
  return check_limits(evaluate_node(expression, evaluation), expression.span, evaluation);
}

Term evaluate_text(Source source, const ScheduleContext& context) {
  Evaluation evaluation{context};
  Term value = evaluate(parse_lone_expression(std::move(source)), evaluation);
  if (!evaluation.schedule.directives.empty()) {
    refuse(evaluation.schedule.directives[0].span, "a value cannot call a directive",
           "call it in a statement of its own");
  }
  return value;
}

}  // namespace weft
