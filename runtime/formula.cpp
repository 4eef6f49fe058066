#include "runtime/formula.h"

#include <algorithm>
#include <limits>

#include "runtime/fail.h"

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

}  // namespace weft
