#include "dsl/kernel/lower/floats/settle_floats.h"

#include <algorithm>
#include <cmath>

#include "dsl/kernel/algorithm/fix_expansions.h"
#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/kernel/algorithm/reduction_order.h"
#include "dsl/kernel/algorithm/scalar_semantics.h"
#include "dsl/kernel/apply/sites.h"
#include "dsl/kernel/lower/floats/define_operations.h"
#include "dsl/kernel/lower/floats/exact.h"
#include "dsl/kernel/lower/floats/float_math.h"
#include "dsl/kernel/lower/floats/float_ranges.h"
#include "dsl/kernel/lower/floats/settle_integers.h"
#include "dsl/kernel/tensor_core/matrix_kernel.h"

namespace weft {
namespace {

using ir::Call;

struct Mode {
  bool fast = false;
  bool libdevice = false;  ///< CUDA's math library, which is quicker and has other bits, may be called.
  bool in_index = false;   ///< The value may reach an index, so bounds inference must be able to follow it.
};

Expr expand_late_operation(const Expr& expr, const Mode& mode);

Expr expand_all(const Expr& expr, const Mode& mode) {
  return Rewriter([&](const Expr& e) { return expand_late_operation(e, mode); }).mutate(expr);
}

/// Halide knows that its own exp and log are monotonic, but cannot bound their expansions. The promise vanishes after
/// bounds inference, and its margins cover the difference between Halide's results and Weft's.
Expr with_bounds_of(const Expr& call, const Expr& expansion) {
  const std::string& name = call.as<Call>()->name;
  if (name == "exp_f32") return ir::promise_clamped(expansion, call * (1 - 0x1p-16f), call * (1 + 0x1p-16f));
  return name == "log_f32" ? ir::promise_clamped(expansion, call - 0x1p-13f, call + 0x1p-13f) : expansion;
}

/// A call of the math library, which Halide names after its type, as in `tanh_f32`.
Expr expand_function(const Call& call, const Mode& mode) {
  const std::string name = call.name.substr(0, call.name.size() - 4);
  if (call.name.ends_with("_f16")) {
    std::vector<Expr> wide;
    for (const Expr& arg : call.args) wide.push_back(Halide::cast<float>(arg));
    const Halide::Type type = call.type.is_float() ? Halide::Float(32) : call.type;
    return Halide::cast(call.type, expand_all(Call::make(type, name + "_f32", wide, Call::PureExtern), mode));
  }
  if (!call.name.ends_with("_f32") && !call.name.ends_with("_f64")) return {};
  const Expr& x = call.args[0];
  if (name == "is_nan") return x != x;  // NOLINT(misc-redundant-expression)
  if (name == "is_inf") return Halide::abs(x) == x.type().max();
  if (name == "is_finite") return Halide::abs(x) < x.type().max();
  if (call.name == erf_call)
    return mode.fast && !mode.libdevice ? expand_rational_erf(x) : expand_all(expand_erf(x), mode);
  // The hardware's estimates differ with the vector width.
  if (name == "fast_inverse" && !mode.fast) return 1.0f / x;
  if (name == "fast_inverse_sqrt" && !mode.fast) return 1.0f / Halide::sqrt(x);
  const bool is_precise = is_precise_function(call.name);
  if (mode.libdevice &&
      (is_precise || name == "exp" || name == "log" || name == "pow" || name == "tanh" || name == "sqrt")) {
    const std::string theirs = call.name == "exp_f32" ? "fast_expf" : name + (call.type.bits() == 32 ? "f" : "");
    return Call::make(call.type, "__nv_" + theirs, call.args, Call::PureExtern);
  }
  if (!is_precise) {
    const Expr expansion = expand_math(call.name, call.args, mode.fast);
    return mode.in_index ? with_bounds_of(&call, expansion) : expansion;
  }
  // Halide would constant-fold the call with the host's math library, whose bits may differ.
  std::vector<Expr> args = call.args;
  args[0] = opaque(x);
  return Call::make(call.type, call.name, args, Call::PureExtern);
}

/// Replaces what Halide would expand only later, out of strict_float's reach, or would get wrong.
Expr expand_late_operation(const Expr& expr, const Mode& mode) {
  if (expr.as<ir::Mod>() || (expr.as<ir::Cast>() && expr.type().is_bool())) return define_operation(expr);
  // CUDA's exact division takes some ten instructions and a branch.
  const auto* div = expr.as<ir::Div>();
  if (div && mode.libdevice && expr.type() == Halide::Float(32) && !ir::is_const(div->b)) {
    return Call::make(div->type, "__nv_fast_fdividef", {div->a, div->b}, Call::PureExtern);
  }
  const auto* call = expr.as<Call>();
  if (!call || call->args.empty()) return {};
  if (call->is_intrinsic(Call::lerp) && call->type.is_float() && (!mode.fast || mode.in_index)) {
    return ir::lower_lerp(call->type, call->args[0], call->args[1], call->args[2], Halide::Target());
  }
  if (call->is_intrinsic(Call::saturating_cast) && call->type.is_float()) return ir::lower_intrinsic(call);
  return call->call_type == Call::PureExtern && call->args[0].type().is_float() ? expand_function(*call, mode) : Expr();
}

/// Whether an integer is a cast of a float, directly or once lets and Funcs are inlined.
bool is_converted_float(const Expr& integer, const FloatRanges::Lets& lets) {
  std::set<Expr, Halide::ExprCompare> seen;  // A chain of selects has exponentially many paths.
  const std::function<bool(const Expr&)> search = [&](const Expr& expr) {
    if (!seen.insert(expr).second) return false;
    if (const auto* cast = expr.as<ir::Cast>()) return cast->value.type().is_float() || search(cast->value);
    if (const auto* choice = expr.as<ir::Select>()) return search(choice->true_value) || search(choice->false_value);
    if (const auto* name = expr.as<ir::Variable>()) return lets.contains(name->name) && search(lets.at(name->name));
    if (const auto* let = expr.as<ir::Let>()) return search(ir::substitute_in_all_lets(let));
    const auto* call = expr.as<Call>();
    if (!call || !call->func.defined() || !ir::Function(call->func).is_pure()) return false;
    return search(ir::Function(call->func).values()[call->value_index]);
  };
  return search(integer);
}

/// Halide's simplifier merges nested casts, and wraps a constant that a cast should saturate. Whether it gets the
/// chance depends on the schedule, so the operand of such a cast is hidden from it.
Expr keep_cast(const ir::Cast& cast, const Mode& mode, const FloatRanges::Lets& lets) {
  const Halide::Type to = cast.type, from = cast.value.type();
  const bool at_risk = from.is_float()
                           ? !to.is_float() || (!mode.fast && to.bits() < from.bits())
                           : !to.is_float() && to.bits() <= from.bits() && is_converted_float(cast.value, lets);
  const auto* call = cast.value.as<Call>();
  return at_risk && !(call && call->is_strict_float_intrinsic()) ? ir::Cast::make(to, opaque(cast.value)) : Expr();
}

Expr settle(const Expr& expr, const Mode& mode, const FuncGraph& graph) {
  const Expr expanded = expand_all(expr, mode);
  FloatRanges::Lets lets;
  for_each_node<ir::Let>(*expanded.get(), [&](const ir::Let* let) { lets[let->name] = let->value; });
  FloatRanges ranges(graph, lets);
  const auto is_plain = [&](const auto* node) {
    return node && node->type.is_float() && ranges.is_finite(node->a) && ranges.is_finite(node->b);
  };
  const Expr settled =
      Rewriter([&](const Expr& e) -> Expr {
        if (const auto* cast = e.as<ir::Cast>()) return keep_cast(*cast, mode, lets);
        // A strict min or max hides its bounds from the simplifier, so it stays plain if both operands are finite.
        if (mode.fast) return is_plain(e.as<ir::Min>()) || is_plain(e.as<ir::Max>()) ? Expr() : keep_special_values(e);
        // Halide treats 0.0 and -0.0 as the same constant.
        const auto* constant = e.as<ir::FloatImm>();
        if (constant && constant->value == 0 && std::signbit(constant->value)) {
          const Halide::Type bits = e.type().with_code(Halide::Type::UInt);
          return Halide::reinterpret(e.type(), ir::make_const(bits, std::uint64_t{1} << (bits.bits() - 1)));
        }
        return keep_everything(e);
      }).mutate(expanded);
  return expanded.same_as(expr) ? settled : ir::common_subexpression_elimination(settled);
}

/// Halide recognises an atomic update by pattern matching, so it needs a plain min or max, which must not meet a NaN.
/// This first replaces a NaN in the new term with the operation's identity.
Expr as_atomic_extremum(const Expr& value) {
  const Call* call = Call::as_intrinsic(value, {Call::strict_min, Call::strict_max});
  if (!call) return value;
  const Expr &term = call->args[0], &running = call->args[1];
  return call->is_intrinsic(Call::strict_min)
             ? ir::Min::make(running, strict(Call::strict_min, term, value.type().max()))
             : ir::Max::make(running, strict(Call::strict_max, term, value.type().min()));
}

void settle(ir::Definition definition, const Mode& mode, const FuncGraph& graph) {
  for (Expr& arg : definition.args()) arg = settle(arg, mode, graph);
  definition.predicate() = settle(definition.predicate(), mode, graph);
  for (Expr& value : definition.values()) {
    value = settle(value, mode, graph);
    if (mode.fast && definition.schedule().atomic()) value = as_atomic_extremum(value);
  }
}

bool has_float_in_index(const ir::Definition& definition) {
  bool found = false;
  const auto search = [&](const Expr& index) {
    for_each_node<ir::Cast>(*index.get(), [&](const ir::Cast* cast) { found |= cast->value.type().is_float(); });
    for_each_node<Call>(*index.get(), [&](const Call* call) {
      found |= call->is_intrinsic(Call::saturating_cast) && call->args[0].type().is_float();
    });
  };
  std::ranges::for_each(definition.args(), search);
  for_each_read(definition, [&](const Call* call) { std::ranges::for_each(call->args, search); });
  return found;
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
  if (is_narrow_float(type)) return 4 * element_type(type).encoding.format.spacing;
  return type.bits() == 32 ? 0x1p-13 : 0x1p-40;
}

}  // namespace

void settle_floats(const ScheduledGraph& scheduled) {
  const FuncGraph& graph = scheduled.graph;
  const std::set<std::string> in_indices = funcs_in_indices(graph);
  settle_integers(graph, in_indices);
  const bool on_cuda = scheduled.target.api() == Target::Api::cuda && stages_on_host(graph).empty();
  for (const ir::Function& func : graph.funcs) {
    const bool fast = scheduled.fast_math.contains(func.name());
    for (const ir::Definition& stage : stages_of(func)) {
      const bool in_index = in_indices.contains(func.name()) || has_float_in_index(stage);
      // Bounds inference cannot see through CUDA's library.
      const bool libdevice = fast && on_cuda && !in_index;
      for (const ir::Definition& branch : branches_of(stage)) {
        if (!branch.is_init()) put_accumulator_last(func, branch);
        settle(branch, {fast, libdevice, in_index}, graph);
      }
    }
  }
}

bool has_exact_floats(const ir::Stmt& lowered, const ScheduledGraph& scheduled) {
  bool found = std::ranges::any_of(scheduled.graph.funcs, [&](const ir::Function& func) {
    return !scheduled.fast_math.contains(func.name()) && !input_read_by(func);
  });
  for_each_node<Call>(lowered, [&](const Call* call) { found |= call->is_strict_float_intrinsic(); });
  return found;
}

double rounding_epsilon(const ScheduledGraph& scheduled) {
  if (scheduled.fast_math.empty() && scheduled.matrix_kernels.empty()) return 0;
  double epsilon = 0;
  for (const auto& kernel : scheduled.matrix_kernels) {
    const tensor_core::FusedProduct& fusion = kernel->fusion;
    // TF32 has the same precision as f16, and tensor cores keep about as much of a short sum of 8-bit floats.
    if (fusion.element() == Halide::Float(32) || kernel->traits.has_byte_floats)
      epsilon = std::max(epsilon, epsilon_of(Halide::Float(16)));
    if (fusion.settings.fast_accumulate.value_or(false)) epsilon = std::max(epsilon, epsilon_of(Halide::BFloat(16)));
    // Attention's weights and a decoded operand are rounded to the type of the other operand.
    if (fusion.softmax || fusion.decodes()) epsilon = std::max(epsilon, epsilon_of(fusion.element()));
  }
  for (const ir::Function& func : scheduled.graph.funcs) {
    for (const ir::Definition& stage : stages_of(func)) {
      for (const Expr& value : stage.values()) {
        const Expr result = ir::substitute_in_all_lets(value);
        Rewriter([&](const Expr& expr) {
          // Rounding a result to 16 bits counts only where some Func reads it again.
          const bool final_rounding = expr.same_as(result) && expr.as<ir::Cast>() && is_narrow_float(expr.type());
          if (is_computed_float(expr) && !final_rounding) epsilon = std::max(epsilon, epsilon_of(expr.type()));
          return Expr();
        }).mutate(result);
      }
    }
  }
  return epsilon;
}

}  // namespace weft
