#include "runtime/kernel/formula.h"

#include <algorithm>
#include <limits>

#include "runtime/support/fail.h"

namespace weft {
namespace {

using Op = Formula::Op;

__int128 apply_exactly(Op op, __int128 a, __int128 b) {
  const auto remainder = [&] { return a % b + (a % b >= 0 ? 0 : std::max(b, -b)); };
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return b == 0 ? 0 : (a - remainder()) / b;
    case Op::mod: return b == 0 ? 0 : remainder();
    case Op::minimum: return std::min(a, b);
    case Op::maximum: return std::max(a, b);
    default: fail_internal("formula operation {} is not binary", static_cast<int>(op));
  }
}

}  // namespace

bool reads_argument(Op op) { return op == Op::extent || op == Op::min || op == Op::stride || op == Op::scalar; }

std::int64_t apply_operator(Op op, std::int64_t a, std::int64_t b) {
  constexpr std::int64_t limit = std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::clamp<__int128>(apply_exactly(op, a, b), -limit, limit));
}

std::optional<std::int64_t> required_multiple(const Formula& formula, const Formula& self) {
  if (formula.op != Op::mul || formula.operands[1].op != Op::constant) return std::nullopt;
  const Formula& factor = formula.operands[1];
  if (formula.operands[0] != Formula{.op = Op::div, .operands = {self, factor}}) return std::nullopt;
  return factor.value;
}

std::string spell_formula(const Formula& formula, const std::function<std::string(const Formula&)>& name) {
  if (formula.op == Op::constant) return std::to_string(formula.value);
  if (reads_argument(formula.op)) return name(formula);
  const auto is_infix = [](const Formula& part) { return part.op >= Op::add && part.op <= Op::mod; };
  const auto operand = [&](int i) {
    const std::string text = spell_formula(formula.operands[i], name);
    return is_infix(formula) && is_infix(formula.operands[i]) ? "(" + text + ")" : text;
  };
  const std::string a = operand(0), b = operand(1);
  if (!is_infix(formula)) return fmt::format("{}({}, {})", formula.op == Op::minimum ? "min" : "max", a, b);
  return fmt::format("{} {} {}", a, "+-*/%"[static_cast<int>(formula.op) - static_cast<int>(Op::add)], b);
}

}  // namespace weft
