#include "dsl/kernel/lower/workarounds/host_operations.h"

#include <cmath>

#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/floats/exact.h"
#include "dsl/kernel/lower/floats/lanewise.h"
#include "dsl/kernel/lower/floats/narrow_floats.h"

namespace weft {
namespace {

using Halide::Type;

/// Uses the processor's conversion where the result is finite, and otherwise builds the bits of the infinity or NaN.
Expr guarded_narrowing(const Type& type, const Expr& x) {
  const int fraction = fraction_bits(type), bias = exponent_bias(type);
  const Type bits = type.with_code(Type::UInt);
  const Expr overflow = constant_like(x, std::ldexp(2 - std::ldexp(1, -fraction - 1), bias));
  const std::uint64_t infinity = std::uint64_t(2 * bias + 1) << fraction, nan = infinity | infinity >> 1;
  const Expr special = Halide::select(ir::EQ::make(x, x), ir::make_const(bits, infinity), ir::make_const(bits, nan)) |
                       Halide::cast(bits, sign_bit(x) >> type.bits());
  return Halide::reinterpret(type, Halide::select(magnitude(x) < overflow, bits_of(Halide::cast(type, x)), special));
}

class HostOperationMender : public ir::IRMutator {
 public:
  explicit HostOperationMender(const Halide::Target& target)
      : converts_f16_(target.has_feature(Halide::Target::F16C)) {}

 private:
  using ir::IRMutator::visit;

  bool is_native(const Type& type) const { return !type.is_bfloat() && (type.bits() > 16 || converts_f16_); }

  Expr visit(const ir::Cast* cast) override {
    const Type to = cast->type, from = cast->value.type();
    if (!to.is_float() || !from.is_float() || !is_native(from)) return ir::IRMutator::visit(cast);
    const Expr value = mutate(cast->value);
    // Halide widens a strict product's narrower operand itself, and there does not tell LLVM that the value is finite.
    if (to.bits() > from.bits()) return strict(ir::Call::strict_mul, value, ir::make_one(to));
    if (!is_native(to)) return Halide::reinterpret(to, narrow_to_bits(to, value));
    return lanewise({value}, [&](const std::vector<Expr>& x) { return guarded_narrowing(to.element_of(), x[0]); });
  }

  /// Halide's own abs of some vectors is a comparison that assumes no NaN, infinity or negative zero.
  Expr visit(const ir::Call* call) override {
    return call->is_intrinsic(ir::Call::abs) && call->type.is_float() ? magnitude(mutate(call->args[0]))
                                                                      : ir::IRMutator::visit(call);
  }

  /// No later code tests a value that is stored straight to an output, so LLVM may safely assume that it is finite.
  ir::Stmt visit(const ir::Store* store) override {
    const auto* cast = store->value.as<ir::Cast>();
    const bool narrows =
        cast && cast->type.is_float() && is_native(cast->type) && cast->type.bits() < cast->value.type().bits();
    if (!narrows || !store->param.defined()) return ir::IRMutator::visit(store);
    return ir::Store::make(store->name, ir::Cast::make(cast->type, mutate(cast->value)), mutate(store->index),
                           store->param, mutate(store->predicate), store->alignment);
  }

  ir::Stmt visit(const ir::For* loop) override {
    return is_gpu_loop(loop->for_type) ? loop : ir::IRMutator::visit(loop);
  }

  bool converts_f16_;
};

}  // namespace

ir::Stmt mend_host_operations(const ir::Stmt& stmt, const Halide::Target& target) {
  return HostOperationMender(target).mutate(stmt);
}

}  // namespace weft
