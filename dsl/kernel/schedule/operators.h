#pragma once

#include <weft/schedule.h>

#include <string_view>

namespace weft {

/// How tightly binary operators bind, as in C++.
enum class Precedence { not_binary, logical_or, logical_and, equality, relation, shift, sum, product, prefix, postfix };

inline Precedence precedence_of(std::string_view op) {
  using enum Precedence;
  if (op == "||") return logical_or;
  if (op == "&&") return logical_and;
  if (op == "==" || op == "!=") return equality;
  if (op == "<" || op == "<=" || op == ">" || op == ">=") return relation;
  if (op == "<<" || op == ">>") return shift;
  if (op == "+" || op == "-") return sum;
  if (op == "*" || op == "/" || op == "%") return product;
  return not_binary;
}

/// Whether `term` is a comparison or a logical operator.
inline bool is_condition(const Term& term) {
  const Precedence precedence = precedence_of(term.text);
  return term.kind == Term::Kind::call &&
         (term.text == "!" || (precedence != Precedence::not_binary && precedence <= Precedence::relation));
}

}  // namespace weft
