// An interval analysis of index expressions. It walks the Funcs from consumers to producers, and maps the range that is
// read of each Func through its indices to the ranges that it reads of its callees. infer_extents uses the result.

#include "dsl/kernel/algorithm/access_range.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "dsl/kernel/algorithm/predicated_indices.h"
#include "dsl/kernel/algorithm/signature_of.h"

namespace weft {
namespace {

/// Keeps the products of scales and offsets within 32 bits.
constexpr std::int64_t max_scale = 1 << 14;

/// Applies `op` to two bounds, unless one is unknown.
template <class Op>
Expr both(const Expr& a, const Expr& b, const Op& op) {
  return a.defined() && b.defined() ? ir::simplify(op(a, b)) : Expr();
}

Expr least(const Expr& a, const Expr& b) { return Halide::min(a, b); }
Expr most(const Expr& a, const Expr& b) { return Halide::max(a, b); }
Expr times(const Expr& a, std::int64_t k) { return k == 1 ? a : both(a, static_cast<int>(k), std::multiplies()); }

AccessRange inexact(const AccessRange& access) { return {access.follows, access.scale, access.divisor}; }

AccessRange sum(AccessRange a, AccessRange b) {
  if (a.follows && b.follows) return {.follows = true};
  if (b.follows) std::swap(a, b);
  a.low = both(a.low, times(b.low, a.divisor), std::plus());
  a.high = both(a.high, times(b.high, a.divisor), std::plus());
  return a;
}

AccessRange product(const AccessRange& a, std::int64_t k) {
  if (k == 0) return {.low = 0, .high = 0};
  if (k > max_scale || k < -max_scale || a.scale * std::abs(k) > max_scale) return {a.follows};
  if (k < 0) return a.follows ? inexact(product(a, -k)) : AccessRange{.low = times(a.high, k), .high = times(a.low, k)};
  // The operand was rounded down, so the product may be lower than the exact one by up to divisor - 1 before scaling.
  const Expr low = both(a.low, static_cast<int>(a.divisor - 1), std::minus());
  return {a.follows, a.scale * k, a.divisor, times(low, k), times(a.high, k)};
}

AccessRange quotient(const AccessRange& a, std::int64_t k) {
  if (k < 1 || k > max_scale || a.divisor * k > max_scale) return {a.follows};
  if (a.follows) return {true, a.scale, a.divisor * k, a.low, a.high};
  const Expr by = static_cast<int>(k);
  return {.low = both(a.low, by, std::divides()), .high = both(a.high, by, std::divides())};
}

/// Merges two reads. If their rates differ, the one that needs more of the input wins. A clamped read needs nothing.
AccessRange merged(const AccessRange& a, const AccessRange& b) {
  if (a.follows != b.follows) return a.follows ? a : b;
  if (a.follows && a.is_exact() != b.is_exact()) return a.is_exact() ? a : b;
  const std::int64_t divisor = std::lcm(a.divisor, b.divisor);
  const std::int64_t ka = divisor / a.divisor;
  const std::int64_t kb = divisor / b.divisor;
  if (a.scale * ka != b.scale * kb || divisor > max_scale) return a.scale * ka > b.scale * kb ? a : b;
  return {a.follows, a.scale * ka, divisor, both(times(a.low, ka), times(b.low, kb), least),
          both(times(a.high, ka), times(b.high, kb), most)};
}

/// Computes the AccessRange of the index expressions in one definition.
class IndexAnalysis {
 public:
  std::map<std::string, AccessRange> vars;

  AccessRange of(const Expr& expr) {
    if (const auto known = known_.find(expr); known != known_.end()) return known->second;
    return known_[expr] = analyse(expr);
  }

 private:
  AccessRange analyse(const Expr& expr) {
    if (expr.type() == Halide::Int(32) && formula_of(expr)) return {.low = expr, .high = expr};
    if (const auto* var = expr.as<ir::Variable>()) return vars.contains(var->name) ? vars.at(var->name) : AccessRange();
    if (const auto* node = expr.as<ir::Add>()) return sum(of(node->a), of(node->b));
    if (const auto* node = expr.as<ir::Sub>()) return sum(of(node->a), product(of(node->b), -1));
    if (const auto* node = expr.as<ir::Mul>()) {
      if (const auto k = ir::as_const_int(node->b)) return product(of(node->a), *k);
      if (const auto k = ir::as_const_int(node->a)) return product(of(node->b), *k);
      return {of(node->a).follows || of(node->b).follows};
    }
    if (const auto* node = expr.as<ir::Div>()) return quotient(of(node->a), ir::as_const_int(node->b).value_or(0));
    if (const auto* node = expr.as<ir::Mod>()) {
      const auto period = ir::as_const_int(node->b);
      return period && *period > 0 ? AccessRange{.low = 0, .high = static_cast<int>(*period - 1)}
                                   : inexact(of(node->a));
    }
    if (const auto* node = expr.as<ir::Min>()) return extremum(of(node->a), of(node->b), &AccessRange::high, least);
    if (const auto* node = expr.as<ir::Max>()) return extremum(of(node->a), of(node->b), &AccessRange::low, most);
    if (const auto* node = expr.as<ir::Select>()) {
      const AccessRange either = merged(of(node->true_value), of(node->false_value));
      return either.follows ? inexact(either) : either;
    }
    if (const auto* node = expr.as<ir::Cast>()) {
      const Halide::Type from = node->value.type();
      const AccessRange value = inexact(of(node->value));
      return !value.follows && from.is_uint() && from.bits() <= 16
                 ? AccessRange{.low = 0, .high = (1 << from.bits()) - 1}
                 : value;
    }
    const auto* call = expr.as<ir::Call>();
    return call ? of_call(call) : AccessRange();
  }

  AccessRange of_call(const ir::Call* call) {
    using ir::Call;
    if (call->call_type == Call::Halide || call->call_type == Call::Image || call->args.empty()) return {};
    AccessRange first = of(call->args[0]);
    if (call->is_intrinsic({Call::likely, Call::likely_if_innermost})) return first;
    if (call->is_intrinsic({Call::shift_left, Call::shift_right})) {
      const std::int64_t bits = ir::as_const_int(ir::simplify(Halide::cast<int>(call->args[1]))).value_or(-1);
      if (bits < 0 || bits > 30) return {first.follows};
      return (call->is_intrinsic(Call::shift_left) ? product : quotient)(first, std::int64_t{1} << bits);
    }
    if (call->is_intrinsic(Call::bitwise_and)) return {};
    const bool clamps = call->is_intrinsic({Call::promise_clamped, Call::unsafe_promise_clamped});
    return call->args.size() == 1 || clamps ? inexact(first) : AccessRange{first.follows};
  }

  /// The range of a min or a max. `limited` is the bound that either operand alone can supply: `high` for a min.
  static AccessRange extremum(const AccessRange& a, const AccessRange& b, Expr AccessRange::* limited,
                              Expr (*op)(const Expr&, const Expr&)) {
    if (a.follows || b.follows) return inexact(merged(a, b));
    AccessRange result{.low = both(a.low, b.low, op), .high = both(a.high, b.high, op)};
    if (!(result.*limited).defined()) result.*limited = (a.*limited).defined() ? a.*limited : b.*limited;
    return result;
  }

  std::map<Expr, AccessRange, Halide::ExprCompare> known_;
};

class AccessAnalysis {
 public:
  std::map<InputAxis, AccessRange> funcs;  ///< Keyed by a Func's name in place of an input's.
  std::map<InputAxis, AccessRange> inputs;

  void run(const FuncGraph& graph) {
    for (const ir::Function& func : std::views::reverse(graph.funcs)) {
      if (!reached_.contains(func.name())) continue;
      for (const ir::Definition& stage : stages_of(func)) visit(func, stage);
      for (const Halide::ExternFuncArgument& argument : func.extern_arguments()) {
        if (argument.is_func()) mark_all_read(ir::Function(argument.func));
      }
    }
  }

  /// Marks all of a Func as read.
  void mark_all_read(const ir::Function& func) {
    reached_.insert(func.name());
    for (int d = 0; d < func.dimensions(); ++d) add(funcs, {func.name(), d}, {});
  }

 private:
  static void add(std::map<InputAxis, AccessRange>& accesses, const InputAxis& axis, const AccessRange& access) {
    const auto [entry, is_new] = accesses.try_emplace(axis, access);
    if (!is_new) entry->second = merged(entry->second, access);
  }

  void visit(const ir::Function& func, const ir::Definition& written) {
    const ir::Definition stage = written.get_copy();
    promise_predicated_indices(stage);
    IndexAnalysis indices;
    for (const ir::ReductionVariable& rvar : stage.schedule().rvars()) {
      const AccessRange range{.low = rvar.min, .high = ir::simplify(rvar.min + rvar.extent - 1)};
      if (formula_of(range.low) && formula_of(range.high)) indices.vars[rvar.var] = range;
    }
    for (int d = 0; d < func.dimensions(); ++d) {
      const auto* var = stage.args()[d].as<ir::Variable>();
      const AccessRange& own = funcs[{func.name(), d}];
      if (var && var->name == func.args()[d]) indices.vars[var->name] = own;
      // An update that writes at an RVar, as a scan does, makes that RVar cover the range that is read of the Func.
      if (var && var->reduction_domain.defined() && own.follows) indices.vars[var->name] = inexact(own);
    }
    for_each_read(stage, [&](const ir::Call* call) {
      const bool reads_func = call->call_type == ir::Call::Halide && call->name != func.name();
      if (!reads_func && !call->param.defined()) return;
      if (reads_func) reached_.insert(call->name);
      for (int d = 0; d < std::ssize(call->args); ++d)
        add(reads_func ? funcs : inputs, {call->name, d}, indices.of(call->args[d]));
    });
  }

  std::set<std::string> reached_;
};

}  // namespace

std::map<InputAxis, AccessRange> access_ranges(const FuncGraph& graph, const ir::Function& output, int dimension) {
  AccessAnalysis analysis;
  analysis.mark_all_read(output);
  analysis.funcs[{output.name(), dimension}] = {.follows = true, .scale = 1, .low = 0, .high = 0};
  analysis.run(graph);
  return analysis.inputs;
}

std::map<InputAxis, AccessRange> fixed_access_ranges(const FuncGraph& graph) {
  AccessAnalysis analysis;
  for (const ir::Function& output : graph.outputs) analysis.mark_all_read(output);
  analysis.run(graph);
  return analysis.inputs;
}

}  // namespace weft
