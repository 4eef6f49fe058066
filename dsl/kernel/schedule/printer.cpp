#include <fmt/format.h>
#include <weft/schedule.h>

#include <limits>
#include <span>

#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/lexer.h"
#include "dsl/kernel/schedule/operators.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/encoding.h"

namespace weft {
namespace {

using Kind = Term::Kind;

std::string print_string(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const std::string_view character = text.substr(0, character_length(text));
    text.remove_prefix(character.size());
    if (character == "\"" || character == "\\") result += '\\';
    if (is_printable(character)) {
      result += character;
    } else {
      for (const char byte : character) result += fmt::format("\\{:03o}", static_cast<unsigned char>(byte));
    }
  }
  return result + '"';
}

bool is_dotted_name(std::string_view name) {
  for (std::size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.')) {
    if (!is_bare_name(name.substr(0, dot)) || is_enumerator(name_term(std::string(name.substr(0, dot))))) return false;
    name.remove_prefix(dot + 1);
  }
  return is_bare_name(name);
}

std::string print_name(const Term& name) {
  if (name.text == outermost_name) return "Var::outermost()";
  if (name.text.empty() || is_dotted_name(name.text) || is_enumerator(name)) return name.text;
  return "Var(" + print_string(name.text) + ")";
}

std::string print_real(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string print_all(std::span<const Term> terms) {
  std::string text;
  for (const Term& term : terms) text += (&term == terms.data() ? "" : ", ") + to_string(term);
  return text;
}

Precedence precedence_of(const Term& term) {
  if (term.kind != Kind::call) return Precedence::postfix;
  if (term.text == "!") return Precedence::prefix;
  const Precedence precedence = weft::precedence_of(term.text);
  return precedence == Precedence::not_binary ? Precedence::postfix : precedence;
}

std::string print_operand(const Term& term, bool parenthesize) {
  return parenthesize ? "(" + to_string(term) + ")" : to_string(term);
}

std::string print_call(const Term& call) {
  const std::vector<Term>& operands = call.operands;
  const Precedence precedence = precedence_of(call);
  if (precedence == Precedence::prefix && operands.size() == 1) {
    return call.text + print_operand(operands[0], precedence_of(operands[0]) < precedence);
  }
  if (precedence < Precedence::prefix && operands.size() == 2) {
    return fmt::format("{} {} {}", print_operand(operands[0], precedence_of(operands[0]) < precedence), call.text,
                       print_operand(operands[1], precedence_of(operands[1]) <= precedence));
  }
  if (call.text == "cast" && operands.size() == 2) {
    return fmt::format("cast<{}>({})", operands[0].text, to_string(operands[1]));
  }
  const bool is_member = is_loop_level(call) && call.text != "LoopLevel";
  return fmt::format("{}{}({})", is_member ? "LoopLevel::" : "", call.text, print_all(operands));
}

}  // namespace

std::string to_string(const Term& term) {
  switch (term.kind) {
    case Kind::integer:
      // As in C++, the least integer has no literal.
      if (term.integer == std::numeric_limits<std::int64_t>::min()) return fmt::format("({} - 1)", term.integer + 1);
      return std::to_string(term.integer);
    case Kind::real: return print_real(term.real);
    case Kind::boolean: return term.integer != 0 ? "true" : "false";
    case Kind::string: return print_string(term.text);
    case Kind::name: return print_name(term);
    case Kind::list: return "{" + print_all(term.operands) + "}";
    case Kind::call: return print_call(term);
    case Kind::method: break;
  }
  return fmt::format("{}.{}({})", to_string(term.operands.at(0)), term.text,
                     print_all(std::span(term.operands).subspan(1)));
}

}  // namespace weft
