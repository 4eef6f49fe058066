#include "dsl/kernel/schedule/term.h"

#include <utility>

#include "dsl/kernel/schedule/enumerations.h"

namespace weft {

using Kind = Term::Kind;

bool Term::operator==(const Term& other) const {
  return kind == other.kind && integer == other.integer && real == other.real && text == other.text &&
         operands == other.operands;
}

bool Directive::operator==(const Directive& other) const {
  return subject == other.subject && name == other.name && arguments == other.arguments && result == other.result;
}

Term name_term(std::string name) { return {.kind = Kind::name, .text = std::move(name)}; }
Term integer_term(std::int64_t value) { return {.kind = Kind::integer, .integer = value}; }
Term real_term(double value) { return {.kind = Kind::real, .real = value}; }
Term boolean_term(bool value) { return {.kind = Kind::boolean, .integer = value ? 1 : 0}; }
Term string_term(std::string text) { return {.kind = Kind::string, .text = std::move(text)}; }
Term list_term(std::vector<Term> items) { return {.kind = Kind::list, .operands = std::move(items)}; }

Term call_term(std::string text, std::vector<Term> operands) {
  return {.kind = Kind::call, .text = std::move(text), .operands = std::move(operands)};
}

Term method_term(std::string text, std::vector<Term> operands) {
  return {.kind = Kind::method, .text = std::move(text), .operands = std::move(operands)};
}

Term with_span(Term term, Span span) {
  term.span = std::move(span);
  return term;
}

const Term& root_of(const Term& term) {
  const Term* root = &term;
  while (root->kind == Kind::method && !root->operands.empty()) root = &root->operands.front();
  return *root;
}

bool is_method(const Term& term, std::string_view text) { return term.kind == Kind::method && term.text == text; }

bool is_plain_name(const Term& term) { return term.kind == Kind::name && !term.text.empty() && !is_enumerator(term); }

bool is_stage(const Term& term) { return is_plain_name(term) || is_method(term, "update"); }

bool is_buffer(const Term& term) { return is_plain_name(term) || is_method(term, "output_buffer"); }

bool is_loop_level(const Term& term) {
  return term.kind == Kind::call && (term.text == "root" || term.text == "inlined" || term.text == "LoopLevel");
}

bool is_constant(const Term& term) {
  return term.kind == Kind::integer || term.kind == Kind::real || term.kind == Kind::boolean;
}

bool is_symbolic(const Term& term) {
  if (term.kind == Kind::call) return !is_loop_level(term);
  if (term.kind == Kind::method) return !is_stage(term) && !is_buffer(term) && !is_method(term, "dim");
  return is_plain_name(term);
}

std::string excerpt(const Term& term) {
  constexpr std::size_t max_length = 60;
  const std::string text = to_string(term);
  return text.size() <= max_length ? text : text.substr(0, max_length) + "...";
}

}  // namespace weft
