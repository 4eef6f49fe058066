#include "dsl/kernel/lower/workarounds/special_value_tests.h"

#include <cmath>
#include <limits>
#include <set>

#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/floats/lanewise.h"

namespace weft {
namespace {

using ir::Call;
using Operands = std::vector<Expr>;

/// 1 or −1 for a constant infinity of that sign, and otherwise 0.
int sign_of_infinity(const Expr& expr) {
  const double value = ir::as_const_float(expr).value_or(0);
  if (!std::isinf(value)) return 0;
  return value > 0 ? 1 : -1;
}

Expr largest_finite(const Expr& like, int sign) {
  const bool is_double = like.type().bits() == 64;
  return constant_like(like,
                       sign * (is_double ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max()));
}

Expr infinity_bits(const Expr& like, int sign) { return bits_of(constant_like(like, sign * HUGE_VAL)); }

Expr is_number(const Expr& x) {
  const Halide::Type word = x.type().with_code(Halide::Type::Int);
  const Expr size = Halide::reinterpret(word, x) & word.max();
  return size <= Halide::reinterpret(word, constant_like(x, HUGE_VAL));
}

Expr is_infinity(const Expr& x, int sign) {
  return sign > 0 ? largest_finite(x, sign) < x : x < largest_finite(x, sign);
}

Expr is_short_of_infinity(const Expr& x, int sign) {
  return sign > 0 ? x <= largest_finite(x, sign) : largest_finite(x, sign) <= x;
}

Expr disguise(const Expr& expr) {
  const Call* call = Call::as_intrinsic(expr, {Call::strict_eq, Call::strict_lt, Call::strict_min, Call::strict_max});
  if (!call || call->args[0].type().bits() < 32) return {};
  const Expr &a = call->args[0], &b = call->args[1];
  const int first = sign_of_infinity(a), second = sign_of_infinity(b), sign = second != 0 ? second : first;
  const Expr& tested = second != 0 ? a : b;
  if (call->is_intrinsic(Call::strict_eq)) {
    if (sign != 0) return lanewise({tested}, [&](const Operands& x) { return is_infinity(x[0], sign); });
    return ir::graph_equal(a, b) ? lanewise({a}, [](const Operands& x) { return is_number(x[0]); }) : Expr();
  }
  if (call->is_intrinsic(Call::strict_lt)) {
    if (second <= 0 && (first >= 0 || second != 0)) return {};
    return lanewise({tested}, [&](const Operands& x) { return is_short_of_infinity(x[0], sign); });
  }
  if (second != (call->is_intrinsic(Call::strict_min) ? 1 : -1)) return {};
  return lanewise({a}, [&](const Operands& x) {
    return Halide::reinterpret(
        x[0].type(), Halide::select(is_short_of_infinity(x[0], sign), bits_of(x[0]), infinity_bits(x[0], sign)));
  });
}

class Disguiser : public ir::IRMutator {
  using ir::IRMutator::visit;

  /// Whether fast-math arithmetic contributes to a value. LLVM tracks that through variables and promoted buffers.
  bool is_fast(const Expr& value) const {
    bool found = false;
    Rewriter([&](const Expr& e) {
      const auto* call = e.as<Call>();
      const bool computes = e.as<ir::Add>() || e.as<ir::Sub>() || e.as<ir::Mul>() || e.as<ir::Div>() ||
                            (call && (call->name.starts_with("sqrt_") || call->name.starts_with("__nv_")));
      found |= computes && e.type().is_float();
      if (const auto* variable = e.as<ir::Variable>()) found |= fast_.contains(variable->name);
      if (const auto* load = e.as<ir::Load>()) found |= fast_.contains(load->name);
      return Expr();
    }).mutate(value);
    return found;
  }

  template <class Node>
  auto follow(const Node* node) {
    if (node->value.type().is_float() && is_fast(node->value)) fast_.insert(node->name);
    return ir::IRMutator::visit(node);
  }

  Expr visit(const ir::Let* let) override { return follow(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return follow(let); }
  ir::Stmt visit(const ir::Store* store) override { return follow(store); }

  Expr visit(const Call* call) override {
    const Expr mutated = ir::IRMutator::visit(call), disguised = disguise(mutated);
    return disguised.defined() && is_fast(call) ? disguised : mutated;
  }

  /// The GPU back ends do not tell LLVM that values are finite, so kernels need no change.
  ir::Stmt visit(const ir::For* loop) override {
    return is_gpu_loop(loop->for_type) ? loop : ir::IRMutator::visit(loop);
  }

  std::set<std::string> fast_;  ///< The variables and buffers that hold results of fast-math arithmetic.
};

}  // namespace

ir::Stmt disguise_special_value_tests(const ir::Stmt& stmt) { return Disguiser().mutate(stmt); }

}  // namespace weft
