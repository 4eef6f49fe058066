#include "dsl/kernel/lower/floats/define_operations.h"

#include <algorithm>

#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/kernel/algorithm/scalar_semantics.h"
#include "dsl/kernel/lower/floats/exact.h"
#include "dsl/kernel/lower/floats/exponentials.h"
#include "dsl/kernel/lower/floats/float_ranges.h"
#include "dsl/kernel/lower/floats/lanewise.h"
#include "dsl/kernel/lower/floats/trigonometry.h"

namespace weft {
namespace {

using ir::Call;
using Operands = std::vector<Expr>;
using ScalarFormula = std::function<Expr(const Operands&)>;

/// Keyed by Halide's names. The other f32 functions are expanded before lowering, since `fast_math` affects them.
const std::map<std::string, ScalarFormula>& precise_functions() {
  static const auto functions = [] {
    const auto unary = [](Expr (*function)(const Expr&)) { return [=](const Operands& x) { return function(x[0]); }; };
    std::map<std::string, ScalarFormula> all = {{"exp_f64", unary(precise_exp)},
                                                {"log_f64", unary(precise_log)},
                                                {"tanh_f64", unary(precise_tanh)},
                                                {"erf_f64", unary(precise_erf)},
                                                {"pow_f64", [](const Operands& x) { return precise_pow(x[0], x[1]); }}};
    for (const std::string type : {"_f32", "_f64"}) {
      all.insert({{"sin" + type, unary(precise_sin)},
                  {"cos" + type, unary(precise_cos)},
                  {"tan" + type, unary(precise_tan)},
                  {"asin" + type, unary(precise_asin)},
                  {"acos" + type, unary(precise_acos)},
                  {"atan" + type, unary(precise_atan)},
                  {"sinh" + type, unary(precise_sinh)},
                  {"cosh" + type, unary(precise_cosh)},
                  {"asinh" + type, unary(precise_asinh)},
                  {"acosh" + type, unary(precise_acosh)},
                  {"atanh" + type, unary(precise_atanh)},
                  {"atan2" + type, [](const Operands& x) { return precise_atan2(x[0], x[1]); }}});
    }
    return all;
  }();
  return functions;
}

Expr as_f32(const Expr& x) {
  return is_narrow_float(x.type()) ? ir::Cast::make(Halide::Float(32, x.type().lanes()), x) : x;
}

/// Whether a shift's distance is surely less than the width of what it shifts.
bool is_short_shift(const Call& shift) {
  const ir::ConstantInterval distance = ir::constant_integer_bounds(shift.args.back());
  return distance >= 0 && distance < shift.args[0].type().bits();
}

class OperationDefiner : public ir::IRMutator {
 public:
  explicit OperationDefiner(const FuncGraph& graph) : graph_(graph) {}

 private:
  using ir::IRMutator::visit;

  Expr visit(const ir::Let* let) override {
    lets_[let->name] = let->value;
    return ir::IRMutator::visit(let);
  }

  ir::Stmt visit(const ir::LetStmt* let) override {
    lets_[let->name] = let->value;
    return ir::IRMutator::visit(let);
  }

  ir::Stmt visit(const ir::For* loop) override {
    const ir::ScopedValue<bool> place(on_cuda_, on_cuda_ || loop->device_api == Halide::DeviceAPI::CUDA);
    return ir::IRMutator::visit(loop);
  }

  Expr visit(const ir::Cast* cast) override {
    const Halide::Type to = cast->type, from = cast->value.type();
    const bool between_integers = to.is_int_or_uint() && !to.is_bool() && from.is_int_or_uint();
    const bool in_range =
        from.is_float() && to.is_int_or_uint() && !to.is_bool() && FloatRanges(graph_, lets_).fits(cast->value, to);
    if (between_integers || in_range) return ir::IRMutator::visit(cast);
    const Expr value = mutate(cast->value);
    const Expr defined =
        lanewise({value}, [&](const Operands& x) { return define_operation(ir::Cast::make(to.element_of(), x[0])); });
    return defined.defined() ? defined : ir::Cast::make(to, value);
  }

  Expr visit(const Call* call) override {
    if (const Expr* value = as_opaque(call)) return mutate(*value);
    if (call->call_type != Call::PureIntrinsic && call->call_type != Call::PureExtern)
      return ir::IRMutator::visit(call);
    if (const Expr simpler = in_simpler_steps(*call); simpler.defined()) return mutate(simpler);
    Expr mutated = ir::IRMutator::visit(call);
    const Operands& operands = mutated.as<Call>()->args;
    if (const auto found = precise_functions().find(call->name); found != precise_functions().end()) {
      return lanewise(operands, found->second);
    }
    const bool may_be_undefined = call->is_intrinsic({Call::shift_left, Call::shift_right})
                                      ? !is_short_shift(*call)
                                      : call->is_intrinsic({Call::div_round_to_zero, Call::mod_round_to_zero});
    if (!may_be_undefined) return mutated;
    const Expr defined = lanewise(operands, [&](const Operands& x) {
      return define_operation(Call::make(call->type.element_of(), call->name, x, call->call_type));
    });
    return defined.defined() ? defined : mutated;
  }

  /// Expands a call that the back end would lower to operations that this pass must define. Undefined for other calls.
  static Expr in_simpler_steps(const Call& call) {
    if (call.is_intrinsic(Call::saturating_cast) && call.args[0].type().is_float() && !call.type.is_float()) {
      return ir::Cast::make(call.type, call.args[0]);
    }
    if (call.is_intrinsic({Call::widening_shift_left, Call::widening_shift_right, Call::rounding_shift_left,
                           Call::rounding_shift_right}) &&
        !is_short_shift(call)) {
      return ir::lower_intrinsic(&call);
    }
    if (call.is_intrinsic(Call::lerp) && (call.type.is_float() || call.args[2].type().is_float())) {
      const Expr steps = ir::lower_lerp(call.type, call.args[0], call.args[1], call.args[2], Halide::Target());
      return call.type.is_float() ? steps : Rewriter(keep_everything).mutate(steps);
    }
    const bool computes =
        call.is_strict_float_intrinsic() ||
        call.is_intrinsic({Call::abs, Call::round, Call::widening_add, Call::widening_sub, Call::widening_mul});
    if (!computes || !is_narrow_float(call.args[0].type())) return {};
    if (call.type.is_float() && !is_narrow_float(call.type)) return ir::lower_intrinsic(&call);
    Operands wide;
    std::ranges::transform(call.args, std::back_inserter(wide), as_f32);
    return Halide::cast(call.type,
                        Call::make(call.type.is_bool() ? call.type : wide[0].type(), call.name, wide, call.call_type));
  }

  /// Only CUDA has arithmetic of its own for a 16-bit float, which `fast_math` may use.
  template <class Node>
  Expr through_f32(const Node* node) {
    if (!is_narrow_float(node->type) || (on_cuda_ && !node->type.is_bfloat())) return ir::IRMutator::visit(node);
    return ir::Cast::make(node->type, Node::make(as_f32(mutate(node->a)), as_f32(mutate(node->b))));
  }

  Expr visit(const ir::Add* node) override { return through_f32(node); }
  Expr visit(const ir::Sub* node) override { return through_f32(node); }
  Expr visit(const ir::Mul* node) override { return through_f32(node); }
  Expr visit(const ir::Div* node) override { return through_f32(node); }
  Expr visit(const ir::Min* node) override { return through_f32(node); }
  Expr visit(const ir::Max* node) override { return through_f32(node); }

  const FuncGraph& graph_;
  FloatRanges::Lets lets_;
  bool on_cuda_ = false;
};

}  // namespace

ir::Stmt define_operations(const ir::Stmt& stmt, const FuncGraph& graph) {
  return OperationDefiner(graph).mutate(stmt);
}

bool is_precise_function(const std::string& name) { return precise_functions().contains(name); }

}  // namespace weft
