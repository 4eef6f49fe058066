#include "dsl/kernel/lower/workarounds/device_operations.h"

#include <bit>
#include <cmath>

#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/kernel/lower/floats/lanewise.h"

namespace weft {
namespace {

using Halide::Type;
using ir::Call;
using Operands = std::vector<Expr>;

/// Halide calls a function that it does not know once for each lane. LLVM knows its own intrinsics by their names.
Expr call_by_name(const Type& type, const std::string& name, const Operands& operands) {
  return Call::make(type, name, operands, Call::PureExtern);
}

/// Neither LLVM nor ptxas contracts an instruction with an explicit rounding mode, such as mul.rn, into an FMA.
Expr with_named_rounding(const Call& call) {
  const auto instruction = [&](const std::string& name, const Expr& second) {
    return call_by_name(call.type, "llvm.nvvm." + name + (call.type.bits() == 32 ? ".rn.f" : ".rn.d"),
                        {call.args[0], second});
  };
  if (call.is_intrinsic(Call::strict_mul)) return instruction("mul", call.args[1]);
  const double divisor = ir::as_const_float(call.args[1]).value_or(0);
  int exponent = 0;
  const bool has_exact_inverse = std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < 126;
  return has_exact_inverse ? instruction("mul", ir::make_const(call.type, 1 / divisor))
                           : instruction("div", call.args[1]);
}

/// LLVM merges the narrowing of neighbouring floats into one store, and if that is unaligned writes the wrong bits. It
/// cannot see into these calls.
Expr narrow_on_cuda(const Type& to, const Expr& value) {
  if (to.bits() == 32) return call_by_name(to, "llvm.nvvm.d2f.rn", {value});
  return Halide::reinterpret(to, call_by_name(to.with_code(Type::UInt), "llvm.nvvm.f2h.rn", {value}));
}

Expr mend_for_cuda(const Expr& expr) {
  const Type type = expr.type();
  if (!type.is_float()) return {};
  if (const auto* cast = expr.as<ir::Cast>()) {
    return cast->value.type().is_float() && type.bits() < cast->value.type().bits() ? narrow_on_cuda(type, cast->value)
                                                                                    : Expr();
  }
  const auto* call = expr.as<Call>();
  if (!call) return {};
  if (call->is_intrinsic({Call::strict_mul, Call::strict_div})) return with_named_rounding(*call);
  if (call->is_intrinsic(Call::abs)) return call_by_name(type, "llvm.fabs.f" + std::to_string(type.bits()), call->args);
  static const std::map<std::string, std::string> intrinsics = {{"ceil_f32", "llvm.ceil.f32"},
                                                                {"floor_f32", "llvm.floor.f32"},
                                                                {"sqrt_f32", "llvm.nvvm.sqrt.rn.f"},
                                                                {"trunc_f32", "llvm.trunc.f32"}};
  const auto found = intrinsics.find(call->name);
  return found != intrinsics.end() ? call_by_name(type, found->second, call->args) : Expr();
}

/// LLVM compares two signed bytes that lie in words as if they were unsigned, even if they are widened first. This
/// extends the sign of one by an instruction that it cannot see into.
class SignedByteComparisons : public ir::IRMutator {
  using ir::IRMutator::visit;

  template <class Let>
  auto bind(const Let* let) {
    const ir::ScopedBinding<ir::ConstantInterval> bound(let->value.type().is_int(), bounds_, let->name,
                                                        bounds_of(let->value));
    return ir::IRMutator::visit(let);
  }

  template <class Node>
  Expr compare(const Node* node) {
    const auto is_byte = [&](const Expr& x) {
      const ir::ConstantInterval bounds = bounds_of(x);
      return !ir::is_const(x) && Halide::Int(8).can_represent(bounds) && bounds.min < 0;
    };
    if (!is_byte(node->a) || !is_byte(node->b)) return ir::IRMutator::visit(node);
    const Type word = Halide::Int(32, node->type.lanes());
    const Operands extension = {Halide::cast(word, mutate(node->a)), ir::make_zero(word), ir::make_const(word, 0x8880)};
    return Node::make(call_by_name(word, "llvm.nvvm.prmt", extension), Halide::cast(word, mutate(node->b)));
  }

  ir::ConstantInterval bounds_of(const Expr& x) const {
    return x.type().is_int() ? ir::constant_integer_bounds(x, bounds_) : ir::ConstantInterval();
  }

  Expr visit(const ir::Let* let) override { return bind(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return bind(let); }
  Expr visit(const ir::LT* node) override { return compare(node); }
  Expr visit(const ir::LE* node) override { return compare(node); }
  Expr visit(const ir::GT* node) override { return compare(node); }
  Expr visit(const ir::GE* node) override { return compare(node); }

  ir::Scope<ir::ConstantInterval> bounds_;
};

/// Halide's OpenCL back end fails on vectors of exact comparisons. Nothing rewrites plain ones this late.
Expr as_plain_comparison(const Call& call) {
  if (call.is_intrinsic({Call::strict_lt, Call::strict_le, Call::strict_eq})) return ir::unstrictify_float(&call);
  // OpenCL's own min and max treat a NaN differently.
  const Expr a = ir::Variable::make(call.type, ir::unique_name('t'));
  const Expr b = ir::Variable::make(call.type, ir::unique_name('t'));
  const Expr choice = Halide::select(call.is_intrinsic(Call::strict_min) ? a < b : b < a, a, b);
  return ir::Let::make(a.as<ir::Variable>()->name, call.args[0],
                       ir::Let::make(b.as<ir::Variable>()->name, call.args[1], choice));
}

Expr mend_call_for_opencl(const Call& call) {
  if (call.is_intrinsic({Call::strict_lt, Call::strict_le, Call::strict_eq, Call::strict_min, Call::strict_max})) {
    return as_plain_comparison(call);
  }
  if (call.is_intrinsic(Call::abs) && call.type.is_float()) return call_by_name(call.type, "fabs", call.args);
  if (call.is_intrinsic(Call::popcount)) return call_by_name(call.type, "popcount", call.args);
  if (call.is_intrinsic(Call::count_leading_zeros)) return call_by_name(call.type, "clz", call.args);
  if (!call.is_intrinsic(Call::count_trailing_zeros)) return {};
  return lanewise(call.args, [](const Operands& x) {
    const Expr bits = Halide::cast(x[0].type().with_code(Type::UInt), x[0]);
    return Halide::cast(x[0].type(), call_by_name(bits.type(), "popcount", {~bits & (bits - 1)}));
  });
}

template <class Node>
Expr guard_unsigned_division(const Node* node) {
  if (!node->type.is_uint() || ir::is_const(node->b)) return {};
  return lanewise({node->a, node->b}, [](const Operands& x) {
    return Halide::select(x[1] == 0, x[1], Node::make(x[0], Halide::max(x[1], 1)));
  });
}

Expr mend_for_opencl(const Expr& expr) {
  if (const auto* constant = expr.as<ir::FloatImm>(); constant && expr.type().bits() == 64) {
    return ir::Reinterpret::make(expr.type(), Expr(std::bit_cast<std::uint64_t>(constant->value)));
  }
  // Halide prints an infinity or a NaN as a call, and garbles that call when it is the value of a let.
  if (const auto* constant = expr.as<ir::FloatImm>(); constant && !std::isfinite(constant->value)) {
    return ir::Reinterpret::make(expr.type(), Expr(std::bit_cast<std::uint32_t>(static_cast<float>(constant->value))));
  }
  if (const auto* node = expr.as<ir::Div>()) return guard_unsigned_division(node);
  if (const auto* node = expr.as<ir::Mod>()) return guard_unsigned_division(node);
  const auto* call = expr.as<Call>();
  return call ? mend_call_for_opencl(*call) : Expr();
}

/// The OpenCL back end can extract a lane from a comparison, but not from a variable that holds one.
class InlineMasks : public ir::IRMutator {
  using ir::IRMutator::visit;

  template <class Let>
  auto inline_mask(const Let* let) -> decltype(let->body) {
    if (!let->value.type().is_bool() || !let->value.type().is_vector() || !ir::is_pure(let->value)) {
      return ir::IRMutator::visit(let);
    }
    return mutate(ir::substitute(let->name, let->value, let->body));
  }

  Expr visit(const ir::Let* let) override { return inline_mask(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return inline_mask(let); }
};

}  // namespace

ir::Stmt mend_cuda_operations(const ir::Stmt& kernel) {
  return Rewriter(mend_for_cuda).mutate(SignedByteComparisons().mutate(kernel));
}

ir::Stmt mend_opencl_operations(const ir::Stmt& kernel) {
  return InlineMasks().mutate(Rewriter(mend_for_opencl).mutate(kernel));
}

}  // namespace weft
