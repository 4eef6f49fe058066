#include "dsl/kernel/lower/cpu/byte_dot_products.h"

#include <algorithm>
#include <map>
#include <vector>

namespace weft {
namespace {

using Halide::Int;
using Halide::Type;
using Halide::UInt;

using Bounds = ir::Scope<ir::ConstantInterval>;

/// Two vectors of bytes. If only one is unsigned, it is the first.
struct Term {
  Expr a, b;
  std::int64_t most_a, most_b;  ///< In size.

  bool is_mixed() const { return a.type() != b.type(); }
  /// The most that the sum of two adjacent products can be in size.
  std::int64_t pair_bound() const { return 2 * most_a * most_b; }
};
using Terms = std::vector<Term>;

/// Adds the products of which `sum` consists, and returns false if it has anything else or may wrap below 32 bits.
bool collect(const Expr& sum, const Bounds& known, Terms& terms) {
  const Type type = sum.type();
  if (type.is_float()) return false;
  const auto bounds = [&](const Expr& value) { return ir::constant_integer_bounds(value, known); };
  if (const auto* cast = sum.as<ir::Cast>())
    return type.can_represent(bounds(cast->value)) && collect(cast->value, known, terms);
  const auto add = [&](const Expr& a, const Expr& b) {
    return (type.bits() == 32 || type.can_represent(bounds(a) + bounds(b))) && collect(a, known, terms) &&
           collect(b, known, terms);
  };
  const auto multiply = [&](Expr a, Expr b) {
    const auto byte_for = [&](const Expr& value) { return bounds(value) >= 0 ? UInt(8) : Int(8); };
    if (byte_for(a).is_int()) std::swap(a, b);
    if (!byte_for(a).can_represent(bounds(a)) || !byte_for(b).can_represent(bounds(b)) ||
        !type.can_represent(bounds(a) * bounds(b))) {
      return false;
    }
    const auto narrowed = [&](const Expr& value) {
      return Halide::cast(byte_for(value).with_lanes(type.lanes()), value);
    };
    terms.push_back({narrowed(a), narrowed(b), abs(bounds(a)).max, abs(bounds(b)).max});
    return true;
  };
  if (const auto* op = sum.as<ir::Add>()) return add(op->a, op->b);
  if (const auto* op = sum.as<ir::Mul>()) return multiply(op->a, op->b);
  if (const ir::Call* op = ir::Call::as_intrinsic(sum, {ir::Call::widening_add, ir::Call::widen_right_add}))
    return add(op->args[0], op->args[1]);
  const ir::Call* op = ir::Call::as_intrinsic(sum, {ir::Call::widening_mul, ir::Call::widen_right_mul});
  return op != nullptr && multiply(op->args[0], op->args[1]);
}

Expr plus(const Expr& sum, const Expr& more) { return sum.defined() ? sum + more : more; }

/// The sums of each `count` adjacent products, in i32.
Expr dot(const Expr& a, const Expr& b, int count) {
  const int lanes = a.type().lanes();
  return ir::VectorReduce::make(ir::VectorReduce::Add, Halide::cast(Int(32, lanes), Halide::widening_mul(a, b)),
                                lanes / count);
}

/// vpdpbusd takes one operand of each sign. Flipping a byte's top bit changes its sign and moves it by 128.
Expr with_vnni(const Terms& terms) {
  Expr sum, excess;
  for (const auto& [a, b, most_a, most_b] : terms) {
    const Type is_signed = Int(8, a.type().lanes()), is_unsigned = UInt(8, a.type().lanes());
    const Expr high = ir::make_const(is_unsigned, 128), low = ir::make_const(is_signed, -128);
    if (a.type() != b.type()) {
      sum = plus(sum, dot(a, b, 4));
    } else if (a.type().is_int()) {
      sum = plus(sum, dot(Halide::cast(is_unsigned, a) ^ high, b, 4));
      excess = plus(excess, dot(high, b, 4));
    } else {
      sum = plus(sum, dot(a, Halide::cast(is_signed, b) ^ low, 4));
      excess = plus(excess, dot(a, low, 4));
    }
  }
  return excess.defined() ? sum - excess : sum;
}

constexpr std::int64_t most_in_16_bits = 1 << 15;

/// vpmaddubsw saturates, so a byte that is too large for it goes as two nibbles. Its results are added in 16 bits for
/// as long as they fit.
Expr with_byte_pairs(const Terms& terms) {
  std::map<int, Terms> by_factor;
  for (const Term& term : terms) {
    if (term.pair_bound() < most_in_16_bits) {
      by_factor[1].push_back(term);
      continue;
    }
    by_factor[1].push_back({term.a & 15, term.b, 15, term.most_b});
    by_factor[16].push_back({term.a >> 4, term.b, 15, term.most_b});
  }
  Expr sum;
  for (const auto& [factor, same] : by_factor) {
    for (auto term = same.begin(); term != same.end();) {
      Expr pairs;
      for (std::int64_t bound = 0; term != same.end() && (bound += term->pair_bound()) < most_in_16_bits; ++term) {
        pairs = plus(pairs, ir::VectorReduce::make(ir::VectorReduce::SaturatingAdd,
                                                   Halide::widening_mul(term->a, term->b), term->a.type().lanes() / 2));
      }
      sum = plus(sum, dot(pairs, ir::make_const(pairs.type(), factor), 2));
    }
  }
  return sum;
}

/// Widens the even and the odd bytes where they lie, for vpmaddwd.
Expr with_word_pairs(const Terms& terms) {
  const auto half = [](const Expr& bytes, bool is_odd) {
    const Expr words = Halide::reinterpret(UInt(16, bytes.type().lanes() / 2), bytes);
    const Type result = Int(16, words.type().lanes());
    if (bytes.type().is_uint()) return Halide::reinterpret(result, is_odd ? words >> 8 : words & 255);
    return Halide::reinterpret(result, is_odd ? words : words << 8) >> 8;
  };
  Expr sum;
  for (const auto& [a, b, most_a, most_b] : terms) {
    for (const bool is_odd : {false, true}) sum = plus(sum, dot(half(a, is_odd), half(b, is_odd), 2));
  }
  return sum;
}

class DotProducts : public ir::IRMutator {
 public:
  explicit DotProducts(bool has_vnni) : has_vnni_(has_vnni) {}

 private:
  using IRMutator::visit;

  template <class Let>
  auto visit_let(const Let* op) {
    const bool is_vector = op->value.type().is_vector() && op->value.type().is_int_or_uint();
    const ir::ScopedBinding<ir::ConstantInterval> binding(
        is_vector, known_, op->name,
        is_vector ? ir::constant_integer_bounds(op->value, known_) : ir::ConstantInterval());
    return IRMutator::visit(op);
  }
  Expr visit(const ir::Let* op) override { return visit_let(op); }
  ir::Stmt visit(const ir::LetStmt* op) override { return visit_let(op); }

  Expr visit(const ir::VectorReduce* op) override {
    const int lanes = op->type.lanes();
    Terms terms;
    if (op->op != ir::VectorReduce::Add || op->type.element_of() != Int(32) || op->value.type().lanes() != 4 * lanes ||
        lanes % 4 != 0 || !collect(ir::substitute_in_all_lets(op->value), known_, terms)) {
      return IRMutator::visit(op);
    }
    if (has_vnni_) return with_vnni(terms);
    const bool suits_bytes =
        std::ranges::all_of(terms, &Term::is_mixed) && (terms.size() > 2 || terms[0].pair_bound() < most_in_16_bits);
    return suits_bytes ? with_byte_pairs(terms) : with_word_pairs(terms);
  }

  bool has_vnni_;
  Bounds known_;
};

}  // namespace

ir::Stmt use_byte_dot_products(const ir::Stmt& stmt, const Halide::Target& target) {
  bool reduces = false;
  for_each_node<ir::VectorReduce>(stmt,
                                  [&](const ir::VectorReduce* op) { reduces |= op->type.element_of() == Int(32); });
  if (target.arch != Halide::Target::X86 || !reduces) return stmt;
  return DotProducts(target.features_any_of({Halide::Target::AVX512_Zen4, Halide::Target::AVX512_Zen5,
                                             Halide::Target::AVX512_SapphireRapids}))
      .mutate(stmt);
}

}  // namespace weft
