#pragma once

#include <weft/signature.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace weft {

/// Whether the operation reads an argument: `extent`, `min`, `stride` or `scalar`.
bool reads_argument(Formula::Op op);

/// Applies a binary operation. As in Halide, a remainder is never negative and a divisor of 0 gives 0.
/// Results saturate rather than overflow.
std::int64_t apply_operator(Formula::Op op, std::int64_t a, std::int64_t b);

/// The formula's value, or nothing if `read` gives nothing for some part that reads an argument.
template <class Read>
std::optional<std::int64_t> evaluate(const Formula& formula, const Read& read) {
  if (formula.op == Formula::Op::constant) return formula.value;
  if (reads_argument(formula.op)) return read(formula);
  const std::optional<std::int64_t> a = evaluate(formula.operands[0], read);
  const std::optional<std::int64_t> b = evaluate(formula.operands[1], read);
  if (!a || !b) return std::nullopt;
  return apply_operator(formula.op, *a, *b);
}

/// Whether some part of the formula that reads an argument passes the test.
template <class Test>
bool reads_any(const Formula& formula, const Test& test) {
  if (reads_argument(formula.op)) return test(formula);
  for (const Formula& operand : formula.operands) {
    if (reads_any(operand, test)) return true;
  }
  return false;
}

/// Returns n if the formula is `self / n * n`, which is how a Halide constraint says "a multiple of n".
std::optional<std::int64_t> required_multiple(const Formula& formula, const Formula& self);

/// Prints a formula, as in "min(a, (b + 1) * 2)". `name` gives the text of each part that reads an argument.
std::string spell_formula(const Formula& formula, const std::function<std::string(const Formula&)>& name);

}  // namespace weft
