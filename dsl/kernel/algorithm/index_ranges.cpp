// Pushes the range that each index should cover back through its arithmetic, and through the Funcs that it reads, to
// the inputs that it comes from. A comparison with a coordinate counts as an index too, as `r < length` does.

#include "dsl/kernel/algorithm/index_ranges.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>
#include <set>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/signature_of.h"

namespace weft {
namespace {

using ir::Call;
using ir::ConstantInterval;

/// A Func's or a buffer's name, and one of its dimensions or Tuple elements.
using Place = std::pair<std::string, int>;
using Ranges = std::map<Place, ValueRange>;

constexpr ValueRange everything{-HUGE_VAL, HUGE_VAL};

ValueRange range_of(const ConstantInterval& bounds) {
  return {bounds.min_defined ? static_cast<double>(bounds.min) : -HUGE_VAL,
          bounds.max_defined ? static_cast<double>(bounds.max) : HUGE_VAL};
}

ValueRange overlap(const ValueRange& a, const ValueRange& b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high), a.is_promised || b.is_promised};
}

/// A value that has several uses covers them all, as far as its promises allow.
void add_use(Ranges& ranges, const Place& place, const ValueRange& use) {
  ValueRange& range = ranges.try_emplace(place, use).first->second;
  if (range.is_promised && use.is_promised) range = overlap(range, use);
  if (!range.is_promised)
    range = use.is_promised ? use : ValueRange{std::min(range.low, use.low), std::max(range.high, use.high)};
}

bool has_coordinate(const Expr& expr) {
  bool found = false;
  for_each_node<ir::Variable>(*expr.get(), [&](const ir::Variable* var) { found |= !var->param.defined(); });
  return found;
}

/// What the analysis has learnt of the pipeline so far.
struct Findings {
  const CallBinding& call;
  std::map<Place, ConstantInterval> regions;  ///< Where each Func is computed.
  Ranges domains;                             ///< The coordinates at which a Func reads inside its inputs.
  Ranges values;                              ///< What a Func's or an input's values should cover.

  ConstantInterval span_of(const std::string& buffer, int d) const {
    const BoundDimension& dimension = call[buffer].dimensions[d];
    return {*dimension.min, *dimension.min + *dimension.extent - 1};
  }
};

class StageAnalysis {
 public:
  StageAnalysis(Findings& findings, const ir::Function& func, const ir::Definition& stage)
      : findings_(findings), func_(func) {
    std::vector<Expr> parts = stage.values();
    parts.insert(parts.end(), stage.args().begin(), stage.args().end());
    parts.push_back(stage.predicate());
    whole_ = ir::substitute_in_all_lets(Call::make(Halide::Int(32), Call::bundle, parts, Call::PureIntrinsic));
    for_each_node<ir::Variable>(stage, [&](const ir::Variable* var) { bind_argument(var); });
    for (int d = 0; d < func.dimensions(); ++d) {
      const auto region = findings.regions.find({func.name(), d});
      if (region != findings.regions.end()) scope_.push(func.args()[d], region->second);
    }
    for (const ir::ReductionVariable& rvar : stage.schedule().rvars()) {
      const Expr last = rvar.min + rvar.extent - 1;
      for_each_node<ir::Variable>(*last.get(), [&](const ir::Variable* var) { bind_argument(var); });
      scope_.push(rvar.var, ConstantInterval::make_union(bounds(rvar.min), bounds(last)));
    }
  }

  /// Expects the regions of this Func's consumers.
  void find_regions() {
    for_each_node<Call>(*whole_.get(), [&](const Call* call) {
      for (int d = 0; call->func.defined() && call->name != func_.name() && d < std::ssize(call->args); ++d) {
        const ConstantInterval read = bounds(call->args[d]);
        findings_.regions.try_emplace({call->name, d}, read).first->second.include(read);
      }
    });
  }

  /// Expects the domains of this Func's producers.
  void find_uses() {
    for_each_node<Call>(*whole_.get(), [&](const Call* call) {
      if (call->is_intrinsic(Call::mux)) push(call->args[0], {0, static_cast<double>(call->args.size()) - 2});
      for (int d = 0; (call->func.defined() || call->param.defined()) && d < std::ssize(call->args); ++d)
        push(call->args[d], domain_of(call, d));
    });
    for (int d = 0; d < func_.dimensions(); ++d) push(part(func_.outputs() + d), everything);
    // The difference of the two sides sweeps over the last point at which the comparison holds.
    compare<ir::LT>(-1);
    compare<ir::GT>(1);
    compare<ir::LE, ir::GE, ir::EQ, ir::NE>(0);
  }

  /// Expects the uses of this Func's values.
  void find_sources() {
    for (int i = 0; i < func_.outputs(); ++i) {
      const auto range = findings_.values.find({func_.name(), i});
      if (range != findings_.values.end()) push(part(i), ValueRange(range->second));
    }
  }

 private:
  const Expr& part(int i) const { return whole_.as<Call>()->args[i]; }

  ConstantInterval bounds(const Expr& expr) { return ir::constant_integer_bounds(expr, scope_, &known_); }

  void bind_argument(const ir::Variable* var) {
    const std::optional<Formula> field = formula_of(Expr(var));
    if (!field || field->op == Formula::Op::stride) return;
    const auto is_named = [&](const BoundArgument& bound) { return bound.argument->name == field->argument; };
    if (std::ranges::none_of(findings_.call.arguments(), is_named)) return;
    scope_.push(var->name, ConstantInterval::single_point(*findings_.call.evaluate(*field)));
  }

  ValueRange domain_of(const Call* read, int d) const {
    if (read->param.defined()) return range_of(findings_.span_of(read->name, d));
    const auto domain = findings_.domains.find({read->name, d});
    return domain == findings_.domains.end() ? everything : ValueRange{domain->second.low, domain->second.high};
  }

  template <class... Comparison>
  void compare(double difference) {
    const auto visit = [&](const auto* node) {
      if (reads_data(Expr(node))) push_sum(node->a, node->b, -1, {difference, difference}, true);
    };
    (for_each_node<Comparison>(*whole_.get(), visit), ...);
  }

  /// Makes `expr` cover a range. A comparison says nothing until its sum has met a coordinate, as `pixel > 100` never
  /// does, and until then `is_threshold` is set.
  void push(const Expr& expr, ValueRange range, bool is_threshold = false) {
    if (!expr.type().is_int_or_uint() || range.low > range.high ||
        !pushed_.emplace(expr.get(), range.low, range.high, range.is_promised, is_threshold).second) {
      return;
    }
    const auto into = [&](const Expr& operand, const ValueRange& part) { push(operand, part, is_threshold); };
    // Each operand may be the one that varies, while the other limits or scales it.
    const auto into_either = [&](const auto* node, const auto& rule) {
      if (node) into(node->a, rule(node->b)), into(node->b, rule(node->a));
    };
    const auto constant = [&](const Expr& factor) {
      const ConstantInterval value = bounds(factor);
      return value.is_single_point() && value.min > 0 ? static_cast<double>(value.min) : 0;
    };
    const auto unmultiplied = [&](double k) {
      return k == 0 ? everything : ValueRange{std::ceil(range.low / k), std::floor(range.high / k), range.is_promised};
    };
    const auto undivided = [&](double k) {
      return k == 0 ? everything : ValueRange{range.low * k, range.high * k + k - 1, range.is_promised};
    };
    const auto limit = [&](const Expr& bound) { return reads_data(bound) ? everything : range_of(bounds(bound)); };

    into_either(expr.as<ir::Min>(), [&](const Expr& other) { return overlap(range, {-HUGE_VAL, limit(other).high}); });
    into_either(expr.as<ir::Max>(), [&](const Expr& other) { return overlap(range, {limit(other).low, HUGE_VAL}); });
    into_either(expr.as<ir::Mul>(), [&](const Expr& other) { return unmultiplied(constant(other)); });
    if (const auto* node = expr.as<ir::Div>()) into(node->a, undivided(constant(node->b)));
    if (const auto* node = expr.as<ir::Add>()) push_sum(node->a, node->b, 1, range, is_threshold);
    if (const auto* node = expr.as<ir::Sub>()) push_sum(node->a, node->b, -1, range, is_threshold);
    if (const auto* node = expr.as<ir::Cast>()) into(node->value, range);
    if (const auto* node = expr.as<ir::Select>()) into(node->true_value, range), into(node->false_value, range);

    const bool is_known = !is_threshold && (std::isfinite(range.low) || std::isfinite(range.high));
    if (const auto* var = expr.as<ir::Variable>(); var && is_known && func_.is_pure_arg(var->name)) {
      const auto d = std::ranges::find(func_.args(), var->name) - func_.args().begin();
      add_use(findings_.domains, {func_.name(), d}, range);
    }
    const auto* call = expr.as<Call>();
    if (!call) return;
    const std::vector<Expr>& args = call->args;
    if (call->func.defined() || call->param.defined()) {
      if (is_known) add_use(findings_.values, {call->name, call->value_index}, range);
    } else if (call->is_intrinsic({Call::likely, Call::likely_if_innermost, Call::saturating_cast})) {
      into(args[0], range);
    } else if (call->is_intrinsic({Call::unsafe_promise_clamped, Call::promise_clamped})) {
      into(args[0], overlap(range, {limit(args[1]).low, limit(args[2]).high, true}));
    } else if (call->is_intrinsic(Call::require)) {
      into(args[1], {range.low, range.high, true});
    } else if (call->is_intrinsic({Call::shift_left, Call::shift_right}) && constant(args[1]) > 0) {
      const double k = std::exp2(constant(args[1]));
      into(args[0], call->is_intrinsic(Call::shift_left) ? unmultiplied(k) : undivided(k));
    }
  }

  /// Makes a + sign·b cover a range.
  void push_sum(const Expr& a, const Expr& b, int sign, const ValueRange& range, bool is_threshold) {
    const auto times = [](const ValueRange& r, int k) {
      return k > 0 ? r : ValueRange{-r.high, -r.low, r.is_promised};
    };
    const auto push_term = [&](const Expr& term, int term_sign, const Expr& other, int other_sign) {
      const bool is_data = reads_data(other);
      const ValueRange offset = is_data ? ValueRange() : times(range_of(bounds(other)), other_sign);
      const double width = range.high - range.low, sweep = offset.high - offset.low;
      if (!(sweep < max_coordinate)) return;
      // A short sweep, as of a window from a start, stays inside the range. A long one is centred on it.
      ValueRange rest{range.low - offset.low, range.high - offset.high, range.is_promised};
      if (!range.is_promised && sweep > width / 2) {
        const double middle = (rest.low + rest.high) / 2, radius = std::max(width, sweep) / 2;
        rest = {std::ceil(middle - radius), std::floor(middle + radius)};
      }
      push(term, times(rest, term_sign), is_threshold && (is_data || !has_coordinate(other)));
    };
    push_term(a, 1, b, sign);
    push_term(b, sign, a, 1);
  }

  Findings& findings_;
  const ir::Function& func_;
  Expr whole_;  ///< A bundle of the values, the left-hand side and the predicate, with no `let`.
  ir::Scope<ConstantInterval> scope_;
  std::map<Expr, ConstantInterval, Halide::ExprCompare> known_;
  std::set<std::tuple<const void*, double, double, bool, bool>> pushed_;
};

}  // namespace

std::map<std::string, ValueRange> index_ranges(const Algorithm& algorithm, const CallBinding& call) {
  const FuncGraph& graph = algorithm.state().graph;
  Findings findings{call};
  for (const ir::Function& output : graph.outputs) {
    for (int d = 0; d < output.dimensions(); ++d)
      findings.regions[{output.name(), d}] = findings.span_of(output.output_buffers()[0].name(), d);
  }
  std::deque<StageAnalysis> stages;  // Consumers first.
  for (const ir::Function& func : std::views::reverse(graph.funcs)) {
    for (const ir::Definition& stage : stages_of(func)) stages.emplace_back(findings, func, stage).find_regions();
  }
  for (StageAnalysis& stage : std::views::reverse(stages)) stage.find_uses();
  for (StageAnalysis& stage : stages) stage.find_sources();

  std::map<std::string, ValueRange> ranges;
  for (const Halide::Parameter& input : graph.inputs) {
    const auto found = findings.values.find({input.name(), 0});
    if (found == findings.values.end() || !std::isfinite(found->second.high)) continue;
    ValueRange range = found->second;
    if (!std::isfinite(range.low)) range.low = std::min(range.high, 0.0);
    range = overlap(range, range_of(ConstantInterval::bounds_of_type(input.type())));
    if (range.low <= range.high) ranges[input.name()] = range;
  }
  return ranges;
}

}  // namespace weft
