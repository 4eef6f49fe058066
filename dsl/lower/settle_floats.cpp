#include "dsl/lower/settle_floats.h"

#include <algorithm>

#include "dsl/algorithm/recognise_erf.h"
#include "dsl/apply/sites.h"
#include "dsl/lower/finite_values.h"
#include "dsl/lower/float_math.h"
#include "dsl/tensor_core/matrix_kernel.h"

namespace weft {
namespace {

using ir::Call;

struct Mode {
  bool fast = false;
  bool libdevice = false;  ///< CUDA's math library is there to call.
};

Expr strict(Call::IntrinsicOp op, const Halide::Type& type, const Expr& a, const Expr& b) {
  return Call::make(type, op, {a, b}, Call::PureIntrinsic);
}

/// Replaces what Halide would expand only later, out of strict_float's reach, or would get wrong.
Expr expand_late_operation(const Expr& expr, const Mode& mode) {
  if (const auto* mod = expr.as<ir::Mod>(); mod && expr.type().is_float() && !mode.fast) {
    return mod->a - mod->b * Halide::floor(mod->a / mod->b);
  }
  // CUDA's exact division takes some ten instructions and a branch.
  const auto* div = expr.as<ir::Div>();
  if (div && mode.fast && mode.libdevice && expr.type() == Halide::Float(32) && !ir::is_const(div->b)) {
    return Call::make(div->type, "__nv_fast_fdividef", {div->a, div->b}, Call::PureExtern);
  }
  const auto* call = expr.as<Call>();
  if (!call || !expr.type().is_float()) return {};
  if (call->is_intrinsic(Call::lerp) && !mode.fast) {
    return ir::lower_lerp(call->type, call->args[0], call->args[1], call->args[2], Halide::Target());
  }
  if (call->call_type != Call::PureExtern) return {};
  if (call->name == erf_call) {
    if (mode.fast && !mode.libdevice) return expand_rational_erf(call->args[0]);
    return Rewriter([&](const Expr& e) { return expand_late_operation(e, mode); }).mutate(expand_erf(call->args[0]));
  }
  if (call->name == "erf_f64")
    return Call::make(call->type, mode.libdevice ? "__nv_erf" : "erf", call->args, Call::PureExtern);
  // The hardware's estimates differ with the vector width.
  if (call->name == "fast_inverse_f32" && !mode.fast) return 1.0f / call->args[0];
  if (call->name == "fast_inverse_sqrt_f32" && !mode.fast) return 1.0f / Halide::sqrt(call->args[0]);
  if (!mode.libdevice) return expand_math(call->name, call->args, mode.fast);
  static const std::map<std::string, std::string> library = {
      {"exp_f32", "__nv_expf"}, {"log_f32", "__nv_logf"}, {"pow_f32", "__nv_powf"}};
  const auto found = library.find(call->name);
  if (found == library.end()) return {};
  const bool approximate = mode.fast && call->name == "exp_f32";
  return Call::make(call->type, approximate ? "__nv_fast_expf" : found->second, call->args, Call::PureExtern);
}

/// Halide's fast arithmetic assumes that there is no NaN or infinity. That changes a result only where a value is
/// compared, or is cancelled without a look at it, so those operations stay exact.
Expr keep_special_values(const Expr& expr) {
  const auto exact = [&](const auto* node, Call::IntrinsicOp op, bool swap = false) -> Expr {
    if (!node->a.type().is_float()) return {};
    return strict(op, expr.type(), swap ? node->b : node->a, swap ? node->a : node->b);
  };
  if (const auto* node = expr.as<ir::LT>()) return exact(node, Call::strict_lt);
  // On x86 Halide compiles a vector's a <= b as !(b < a), even when strict, which a NaN passes.
  const auto or_equal = [&](const auto* node, bool swap) {
    return node->a.type().is_float() ? exact(node, Call::strict_lt, swap) || exact(node, Call::strict_eq) : Expr();
  };
  if (const auto* node = expr.as<ir::LE>()) return or_equal(node, false);
  if (const auto* node = expr.as<ir::GT>()) return exact(node, Call::strict_lt, true);
  if (const auto* node = expr.as<ir::GE>()) return or_equal(node, true);
  if (const auto* node = expr.as<ir::EQ>()) return exact(node, Call::strict_eq);
  if (const auto* node = expr.as<ir::Min>()) return exact(node, Call::strict_min);
  if (const auto* node = expr.as<ir::Max>()) return exact(node, Call::strict_max);
  if (const auto* node = expr.as<ir::NE>(); node && node->a.type().is_float()) return !exact(node, Call::strict_eq);
  if (const auto* node = expr.as<ir::Sub>(); node && ir::graph_equal(node->a, node->b)) {
    return exact(node, Call::strict_sub);
  }
  if (const auto* node = expr.as<ir::Mul>(); node && (ir::is_const_zero(node->a) || ir::is_const_zero(node->b))) {
    return exact(node, Call::strict_mul);
  }
  return {};
}

/// Halide's strictify_float walks a tree, which takes exponential time on shared subexpressions.
Expr keep_everything(const Expr& expr) {
  if (!expr.type().is_float()) return keep_special_values(expr);
  if (const auto* node = expr.as<ir::Add>()) return strict(Call::strict_add, expr.type(), node->a, node->b);
  if (const auto* node = expr.as<ir::Sub>()) return strict(Call::strict_sub, expr.type(), node->a, node->b);
  if (const auto* node = expr.as<ir::Mul>()) return strict(Call::strict_mul, expr.type(), node->a, node->b);
  if (const auto* node = expr.as<ir::Div>()) return strict(Call::strict_div, expr.type(), node->a, node->b);
  return keep_special_values(expr);
}

Expr settle(const Expr& expr, const Mode& mode) {
  const Expr expanded = Rewriter([&](const Expr& e) { return expand_late_operation(e, mode); }).mutate(expr);
  // An exact clamp hides its bounds from Halide's simplifier, so one that can meet no special value is left alone.
  FiniteValues values;
  values.learn_lets(expanded);
  const Expr settled =
      Rewriter([&](const Expr& e) {
        if (!mode.fast) return keep_everything(e);
        return (e.as<ir::Min>() || e.as<ir::Max>()) && values.is_finite(e) ? Expr() : keep_special_values(e);
      }).mutate(expanded);
  return expanded.same_as(expr) ? settled : ir::common_subexpression_elimination(settled);
}

void settle(ir::Definition definition, const Mode& mode) {
  for (Expr& arg : definition.args()) arg = settle(arg, mode);
  definition.predicate() = settle(definition.predicate(), mode);
  for (Expr& value : definition.values()) {
    value = settle(value, mode);
    // Halide finds the operation of an atomic update by its shape.
    const bool extremum = Call::as_intrinsic(value, {Call::strict_min, Call::strict_max}) != nullptr;
    if (extremum && mode.fast && definition.schedule().atomic()) value = ir::unstrictify_float(value.as<Call>());
  }
}

/// Whether a value is a float that some arithmetic made, rather than an input or a constant.
bool is_computed_float(const Expr& expr) {
  if (!expr.type().is_float() || expr.as<ir::Variable>() || ir::is_const(expr)) return false;
  const auto* call = expr.as<Call>();
  if (call && call->func.defined()) {
    const ir::Function callee(call->func);
    return !callee.is_pure() || is_computed_float(callee.values()[call->value_index]);
  }
  return !call || call->call_type != Call::Image;
}

double epsilon_of(const Halide::Type& type) {
  if (type.bits() == 16) return type.is_bfloat() ? 0x1p-5 : 0x1p-8;
  return type.bits() == 32 ? 0x1p-13 : 0x1p-40;
}

}  // namespace

void settle_floats(const ScheduledGraph& scheduled) {
  const bool libdevice = scheduled.target.api() == Target::Api::cuda && runs_wholly_on_gpu(scheduled.graph);
  for (const ir::Function& func : scheduled.graph.funcs) {
    for (const ir::Definition& stage : stages_of(func)) {
      for (const ir::Definition& branch : branches_of(stage)) {
        settle(branch, {scheduled.fast_math.contains(func.name()), libdevice});
      }
    }
  }
}

double rounding_epsilon(const ScheduledGraph& scheduled) {
  if (scheduled.fast_math.empty() && scheduled.target.api() == Target::Api::cpu) return 0;
  double epsilon = 0;
  for (const auto& kernel : scheduled.matrix_kernels) {
    // TF32 has the bits of an f16.
    if (kernel->fusion.element().bits() == 32) epsilon = std::max(epsilon, epsilon_of(Halide::Float(16)));
    // Attention's weights are rounded to the type of its values.
    if (kernel->fusion.softmax) epsilon = std::max(epsilon, epsilon_of(kernel->fusion.element()));
  }
  for (const ir::Function& func : scheduled.graph.funcs) {
    for (const ir::Definition& stage : stages_of(func)) {
      for (const Expr& value : stage.values()) {
        const Expr result = ir::substitute_in_all_lets(value);
        Rewriter([&](const Expr& expr) {
          // Rounding a result to 16 bits counts only where some Func reads it again.
          const bool final_rounding = expr.same_as(result) && expr.as<ir::Cast>() && expr.type().bits() == 16;
          if (is_computed_float(expr) && !final_rounding) epsilon = std::max(epsilon, epsilon_of(expr.type()));
          return Expr();
        }).mutate(result);
      }
    }
  }
  return epsilon;
}

}  // namespace weft
