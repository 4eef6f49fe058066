#include "dsl/kernel/schedule/results.h"

#include <algorithm>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/lexer.h"
#include "dsl/kernel/schedule/term.h"

namespace weft {
namespace {

std::string generated_name(const Directive& maker) {
  constexpr std::size_t max_stem = 64;  // Wrapping a wrapper in a loop would otherwise lengthen the name each time.
  std::string stem = root_of(maker.subject).text.substr(0, max_stem);
  std::ranges::replace_if(stem, [](char c) { return !is_identifier_character(c); }, '_');
  const std::string& name = maker.name;
  stem += "_" + (name == "clone_in" ? "clone" : name == "rfactor" ? "intm" : name == "specialize" ? "case" : name);
  return is_bare_name(stem) ? stem : "_" + stem;
}

void use_final_names(Term& term, const Schedule& schedule) {
  if (is_result(term)) {
    term.text = schedule.directives[maker_of(term)].result;
    term.integer = 0;
  }
  for (Term& operand : term.operands) use_final_names(operand, schedule);
}

}  // namespace

Term provisional_result(const Directive& maker, std::size_t index) {
  Term result = name_term(generated_name(maker));
  result.integer = static_cast<std::int64_t>(index) + 1;
  return result;
}

void name_results(Schedule& schedule, const std::set<std::string>& identifiers) {
  UniqueNames names;
  for (const Directive& directive : schedule.directives) names.reserve(directive);
  for (Directive& directive : schedule.directives) {
    use_final_names(directive.subject, schedule);
    for (Term& argument : directive.arguments) use_final_names(argument, schedule);
    if (!spec_of(directive).makes_result) continue;
    if (directive.result.empty()) {
      directive.result = names.claim(generated_name(directive), identifiers);
    } else if (!names.try_claim(directive.result)) {
      directive.result = names.claim(directive.result, identifiers);
    }
  }
}

void UniqueNames::reserve(const Directive& directive) {
  reserve(directive.subject);
  for (const Term& argument : directive.arguments) reserve(argument);
}

void UniqueNames::reserve(const Term& term) {
  // A result called `r` would capture the `r` of `r.x`.
  if (term.kind == Term::Kind::name && !is_result(term)) used_.insert(term.text.substr(0, term.text.find('.')));
  for (const Term& operand : term.operands) reserve(operand);
}

std::string UniqueNames::claim(const std::string& base, const std::set<std::string>& avoid) {
  for (int& tries = tries_[base];;) {
    std::string name = ++tries == 1 ? base : base + "_" + std::to_string(tries);
    if (!avoid.contains(name) && try_claim(name)) return name;
  }
}

}  // namespace weft
