#include "dsl/kernel/schedule/params.h"

#include <fmt/format.h>

#include <utility>

#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/schedule_limits.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Term::Kind;

void check_like_default(const Term& value, const Term& fallback, const std::string& name, Error::Code code) {
  std::string wanted = fallback.kind == Kind::integer ? "an integer" : "true or false";
  std::string hint = "its default is " + excerpt(fallback);
  if (fallback.kind != Kind::name && value.kind == fallback.kind) return;
  // A bare `Auto` belongs to several enumerations, and any of them will do.
  bool is_first = true;
  for (const Enumeration& enumeration : enumerations()) {
    if (!enumeration.holds(fallback)) continue;
    if (enumeration.holds(value)) return;
    if (!std::exchange(is_first, false)) continue;
    wanted = fmt::format("a {}", enumeration.name);
    hint = suggest(value.text, enumeration.enumerators, "choices");
  }
  refuse(value.span, fmt::format("param {} must be {}, not {}", name, wanted, excerpt(value)), hint, code);
}

std::vector<Term> expand_range(const Term& first, const Term& last) {
  const Span span{first.span.source, first.span.begin, last.span.end};
  std::int64_t distance = 0;
  if (first.kind != Kind::integer || last.kind != Kind::integer ||
      __builtin_sub_overflow(last.integer, first.integer, &distance) || distance < 0 ||
      distance >= static_cast<std::int64_t>(schedule_limits::term_parts)) {
    refuse(span, fmt::format("{}..{} is not a range of choices", excerpt(first), excerpt(last)),
           fmt::format("give two integers, the least first, that span at most {} values", schedule_limits::term_parts));
  }
  std::vector<Term> values;
  for (std::int64_t i = 0; i <= distance; ++i) values.push_back(with_span(integer_term(first.integer + i), span));
  return values;
}

std::vector<Term> evaluate_choices(const Statement& statement, Evaluation& evaluation) {
  if (statement.expressions.size() == 1) return {};
  Term first = evaluate(statement.expressions[1], evaluation);
  if (statement.expressions.size() == 3) return expand_range(first, evaluate(statement.expressions[2], evaluation));
  if (first.kind != Kind::list || first.operands.empty()) {
    refuse(first.span, "expected the choices, not " + excerpt(first),
           "write a list such as {32, 64} or a range such as 1..8");
  }
  return std::move(first.operands);
}

}  // namespace

ScheduleFile::Param evaluate_param(const Statement& statement, Evaluation& evaluation) {
  const Term fallback = evaluate(statement.expressions[0], evaluation);
  if (fallback.kind != Kind::integer && fallback.kind != Kind::boolean && !is_enumerator(fallback)) {
    refuse(fallback.span, fmt::format("param {} cannot be {}", statement.name, excerpt(fallback)),
           "a param is an integer, true or false, or an enumerator such as GuardWithIf");
  }
  ScheduleFile::Param param{statement.name, fallback, evaluate_choices(statement, evaluation)};
  for (const Term& choice : param.choices) {
    evaluation.charge(choice.text, choice.span);
    check_like_default(choice, fallback, param.name, Error::bad_schedule);
  }
  const auto& given = evaluation.context.params;
  if (const auto text = given.find(param.name); text != given.end()) {
    param.value = evaluate_text({fmt::format("<value of {}>", param.name), text->second}, evaluation.context);
    check_like_default(param.value, fallback, param.name, Error::bad_argument);
  }
  return param;
}

}  // namespace weft
