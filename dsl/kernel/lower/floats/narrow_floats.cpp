#include "dsl/kernel/lower/floats/narrow_floats.h"

#include "dsl/kernel/algorithm/byte_floats.h"
#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/kernel/lower/floats/lanewise.h"

namespace weft {
namespace {

using Halide::cast;
using Halide::select;
using Halide::Type;

/// Drops the low bits of a word, with ties to even.
Expr rounded_off(const Expr& word, int dropped) {
  return (word + ((1 << (dropped - 1)) - 1) + ((word >> dropped) & 1)) >> dropped;
}

/// Rounding a NaN's bits could carry into its sign.
Expr bf16_bits(const Expr& x) { return select(ir::EQ::make(x, x), rounded_off(bits_of(x), 16), 0x7FC0); }

/// One ulp of ½ + |x| equals the spacing of f16 denormals, so that addition rounds a small x correctly.
Expr f16_bits(const Expr& x) {
  const Expr size = magnitude(x);
  const Expr denormal = bits_of(size + 0.5F) - 0x3F000000;
  const Expr normal = Halide::min(rounded_off(bits_of(size) - 0x38000000, 13), 0x7C00);
  return select(size < 0x1p-14F, denormal, ir::EQ::make(x, x), normal, 0x7E00) | (sign_bit(x) >> 16);
}

Expr widen_bits(const Type& type, const Expr& bits) {
  return lanewise({bits}, [&](const std::vector<Expr>& x) {
    return type.is_bfloat() ? Halide::reinterpret<float>(cast<std::uint32_t>(x[0]) << 16)
                            : ir::float16_to_float32(x[0]);
  });
}

/// The instruction converts two floats, and puts the first in the upper half of its word.
Expr converted(const Expr& value) {
  const auto pair = [](const Expr& high, const Expr& low) {
    return bits_of(ir::Call::make(high.type(), "llvm.nvvm.div.rm.ftz.f", {high, low}, ir::Call::PureExtern));
  };
  const int lanes = value.type().lanes();
  if (lanes % 2 != 0) return cast(Halide::UInt(16, lanes), pair(ir::make_zero(value.type()), value));
  const Expr held = ir::Variable::make(value.type(), ir::unique_name('t'));
  const Expr words =
      pair(ir::Shuffle::make_slice(held, 1, 2, lanes / 2), ir::Shuffle::make_slice(held, 0, 2, lanes / 2));
  return ir::Let::make(held.as<ir::Variable>()->name, value, ir::Reinterpret::make(Halide::UInt(16, lanes), words));
}

class NarrowToBits : public ir::IRMutator {
 public:
  using Predicate = bool (*)(const Type&);
  NarrowToBits(Predicate held, bool has_conversion) : is_held(held), has_conversion_(has_conversion) {}

  using ir::IRMutator::mutate;
  Expr mutate(const Expr& expr) override {
    if (!expr.defined()) return expr;
    const auto* conversion = expr.as<ir::Cast>();
    if (conversion && is_held(conversion->value.type()))
      return widen_bits(conversion->value.type(), mutate(conversion->value));
    if (!is_held(expr.type())) return ir::IRMutator::mutate(expr);
    if (conversion && has_conversion_) return converted(mutate(conversion->value));
    if (conversion) return narrow_to_bits(expr.type(), mutate(conversion->value));
    const Type bits = expr.type().with_code(Type::UInt);
    if (const auto* constant = expr.as<ir::FloatImm>()) {
      return ir::make_const(bits, expr.type().is_bfloat() ? Halide::bfloat16_t(constant->value).to_bits()
                                                          : Halide::float16_t(constant->value).to_bits());
    }
    if (const auto* variable = expr.as<ir::Variable>()) return ir::Variable::make(bits, variable->name);
    if (const auto* view = expr.as<ir::Reinterpret>()) return Halide::reinterpret(bits, mutate(view->value));
    if (const auto* load = expr.as<ir::Load>()) {
      return ir::Load::make(bits, load->name, mutate(load->index), load->image, load->param, mutate(load->predicate),
                            load->alignment);
    }
    Expr mutated = ir::IRMutator::mutate(expr);
    const auto* call = mutated.as<ir::Call>();
    return call ? ir::Call::make(bits, call->name, call->args, call->call_type) : mutated;
  }

  const Predicate is_held;

 private:
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::Allocate* node) override {
    return ir::Allocate::make(node->name, is_held(node->type) ? node->type.with_code(Type::UInt) : node->type,
                              node->memory_type, node->extents, node->condition, mutate(node->body), node->new_expr,
                              node->free_function, node->padding);
  }

  bool has_conversion_;
};

}  // namespace

Expr narrow_to_bits(const Type& type, const Expr& value) {
  return lanewise({value}, [&](const std::vector<Expr>& x) {
    return cast<std::uint16_t>(type.is_bfloat() ? bf16_bits(x[0]) : f16_bits(x[0]));
  });
}

ir::Stmt hold_narrow_floats_as_bits(const ir::Stmt& kernel, const Target& target) {
  const auto is_bf16 = [](const Type& type) { return type.is_bfloat(); };
  NarrowToBits narrow(target.api() == Target::Api::opencl ? NarrowToBits::Predicate(is_narrow_float) : is_bf16,
                      target.compute_capability() >= 80);
  std::map<std::string, Expr> from_host;
  for_each_node<ir::Variable>(kernel, [&](const ir::Variable* variable) {
    if (narrow.is_held(variable->type)) from_host.emplace(variable->name, variable);
  });
  for_each_node<ir::Let>(kernel, [&](const ir::Let* let) { from_host.erase(let->name); });
  for_each_node<ir::LetStmt>(kernel, [&](const ir::LetStmt* let) { from_host.erase(let->name); });
  ir::Stmt result = narrow.mutate(kernel);
  for (const auto& [name, value] : from_host) result = ir::LetStmt::make(name, bits_of(value), result);
  return result;
}

void define_byte_floats(const FuncGraph& graph) {
  Rewriter define(define_byte_float_operation);
  const auto rewrite = [&](Expr& expr) {
    if (const Expr defined = define.mutate(expr); !defined.same_as(expr))
      expr = ir::common_subexpression_elimination(defined);
  };
  for (const ir::Function& func : graph.funcs) {
    for (ir::Definition definition : definitions_of(func)) {
      std::ranges::for_each(definition.args(), rewrite);
      std::ranges::for_each(definition.values(), rewrite);
      rewrite(definition.predicate());
    }
  }
}

ir::Stmt hold_byte_floats_as_bits(const ir::Stmt& stmt) { return NarrowToBits(is_byte_float, false).mutate(stmt); }

std::string spell_bf16_conversions(const std::string& ptx) {
  return ir::replace_all(ptx, "div.rm.ftz.f32", "cvt.rn.bf16x2.f32");
}

}  // namespace weft
