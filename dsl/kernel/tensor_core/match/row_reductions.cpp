#include <weft/error.h>

#include <algorithm>

#include "dsl/kernel/tensor_core/match/consumers.h"
#include "dsl/kernel/tensor_core/match/contraction.h"
#include "generators/ops/pointwise.h"

namespace weft::tensor_core {
namespace {

using Kind = Statistic::Kind;

/// Thrown where a consumer has no form that the kernel can compute.
struct NoMatch {};

bool reads_statistics(const Expr& expr) {
  bool reads = false;
  for_each_node<ir::Variable>(
      expr, [&](const ir::Variable* each) { reads |= as_accumulator(each).value_or(0) >= Statistic::value(0, 0); });
  return reads;
}

class RowMatcher {
 public:
  RowMatcher(FusedProduct& fusion, const ir::Function& product, Expr value, const FuncGraph& graph,
             const Requests& requests)
      : fusion_(fusion), product_(product), value_(std::move(value)), graph_(graph) {
    std::set<std::string> later;
    members_ = {product.name()};
    for (const ir::Function& func : graph.funcs) {
      const std::vector<ir::Function> sources = callees(func);
      const auto reads = [&](const std::set<std::string>& names) {
        return std::ranges::any_of(sources, [&](const ir::Function& source) {
          return !source.same_as(func) && names.contains(source.name());
        });
      };
      if (!reads(members_) && !reads(later)) continue;
      const bool may_join =
          !reads(later) && !requests.own_loops.contains(func.name()) && !requests.settings.contains(func.name());
      (may_join && func.dimensions() > 0 ? members_ : later).insert(func.name());
      for (const ir::Function& source : later.contains(func.name()) ? sources : std::vector<ir::Function>())
        read_later_.insert(source.name());
    }
  }

  FixedRanges match() {
    if (read_later_.contains(product_.name()) ||
        (product_.schedule().compute_level().is_root() && !graph_.is_output(product_)))
      throw NoMatch();
    std::vector<std::pair<ir::Function, DimensionOrder>> stored;
    for (const ir::Function& func : graph_.funcs) {
      if (!members_.contains(func.name())) continue;
      if (!func.same_as(product_)) fusion_.members.push_back(func.name());
      if (func.schedule().compute_level().is_root() || read_later_.contains(func.name()))
        stored.emplace_back(func, order_of(func));
    }
    if (!range_.extent.defined()) throw NoMatch();
    for (const auto& [func, order] : stored) add_sink(func, order);
    // The launch takes its region from the first.
    std::ranges::stable_partition(
        fusion_.sinks, [](const FusedProduct::Sink& sink) { return sink.kind == FusedProduct::Sink::Kind::points; });
    return {{reduced_, range_}};
  }

 private:
  using OnProduct = std::function<Expr(const ir::Call&)>;
  using OnReduction = std::function<Expr(const ir::Function&, const Reduction&)>;

  /// Inlines the members into an expression, but for the product and the reductions, which are left to the callbacks.
  Expr expand(const Expr& expr, const OnProduct& on_product, const OnReduction& on_reduction) const {
    const Expr inlined = inline_into(expr, product_, {});
    return Rewriter([&](const Expr& part) -> Expr {
             const ir::Call* call = as_load(part);
             if (!call || !call->func.defined() || !members_.contains(call->name)) return {};
             if (call->name == product_.name()) return on_product(*call);
             const ir::Function func(call->func);
             Reduction reduction =
                 read_reduction(func, [](const std::string&, const std::string&) { throw NoMatch(); });
             if (reduction.ranges.size() > 1 || moves_along(part, axis::depth)) throw NoMatch();
             for (Expr* each : {&reduction.start, &reduction.update, &reduction.predicate})
               *each = inline_into(*each, func, call->args);
             return on_reduction(func, reduction);
           })
        .mutate(inlined);
  }

  Expr inline_into(const Expr& body, const ir::Function& func, const std::vector<Expr>& point) const {
    const auto is_expanded = [&](const ir::Function& f) {
      return is_inlined(f, graph_) || (members_.contains(f.name()) && f.is_pure());
    };
    return expand_at(body, func, point, is_expanded, fusion_.settings.span());
  }

  /// Finds the product's dimension along which each of a Func's runs, and on the way the one that is reduced.
  DimensionOrder order_of(const ir::Function& func) {
    DimensionOrder order(func.dimensions(), -1);
    std::vector<Expr> point;
    for (int d = 0; d < func.dimensions(); ++d) point.push_back(axis_variable(provisional_variable(d)));
    Halide::Range current;
    const OnProduct on_product = [&](const ir::Call& call) {
      for (int d = 0; d < std::ssize(call.args); ++d) {
        if (as_variable(call.args[d]) == axis::depth) {
          if (reduced_ >= 0 && (reduced_ != d || !are_same_ranges({current}, {range_}))) throw NoMatch();
          std::tie(reduced_, range_) = std::pair(d, current);
        }
        const auto own = std::ranges::find_if(point, [&](const Expr& each) { return ir::equal(each, call.args[d]); }) -
                         point.begin();
        if (own == std::ssize(point)) continue;
        if (order[own] >= 0 && order[own] != d) throw NoMatch();
        order[own] = d;
      }
      return Expr(0.0F);
    };
    const OnReduction on_reduction = [&](const ir::Function&, const Reduction& reduction) {
      const ir::ScopedValue<Halide::Range> inside(current, reduction.ranges[0]);
      for (const Expr& each : {reduction.start, reduction.update, reduction.predicate})
        expand(each, on_product, on_reduction);
      return Expr(0.0F);
    };
    for (int i = 0; i < func.outputs(); ++i) expand(ir::Call::make(func, point, i), on_product, on_reduction);
    if (std::ranges::count(order, -1) > 0 || std::set(order.begin(), order.end()).size() < order.size())
      throw NoMatch();
    return order;
  }

  void add_sink(const ir::Function& func, const DimensionOrder& order) {
    const bool has_points = std::ranges::count(order, reduced_) > 0;
    if (func.dimensions() != product_.dimensions() - (has_points ? 0 : 1) ||
        (has_points && read_later_.contains(func.name())))
      throw NoMatch();
    FusedProduct::Sink sink{
        func, order, {}, has_points ? FusedProduct::Sink::Kind::points : FusedProduct::Sink::Kind::rows};
    std::vector<Expr> point;
    for (const int dimension : order) point.push_back(axis_variable(provisional_variable(dimension)));
    for (int i = 0; i < func.outputs(); ++i) {
      sink.values.push_back(resolve(ir::Call::make(func, point, i)));
      fusion_.reads_statistics |= has_points && reads_statistics(sink.values.back());
    }
    fusion_.sinks.push_back(sink);
  }

  Expr column() const { return axis_variable(provisional_variable(reduced_)); }

  /// An expression in the accumulators and the statistics.
  Expr resolve(const Expr& expr) {
    return expand(
        expr, [&](const ir::Call& call) { return read_product(call); },
        [&](const ir::Function&, const Reduction& reduction) { return reduce(reduction); });
  }

  Expr read_product(const ir::Call& call) {
    for (int d = 0; d < std::ssize(call.args); ++d) {
      if (d != reduced_ && as_variable(call.args[d]) != provisional_variable(d)) throw NoMatch();
    }
    const Expr& index = call.args[reduced_];
    if (ir::equal(index, column()) || as_variable(index) == axis::depth) return value_;
    // One element of a row, as a loss reads at the label, is a sum in which the others count as zero.
    ir::Scope<ir::Interval> any;
    any.push("loaded", ir::Interval::everything());
    Rewriter forget_loads(
        [](const Expr& part) { return as_load(part) ? ir::Variable::make(part.type(), "loaded") : Expr(); });
    const ir::Interval bounds = ir::bounds_of_expr_in_scope(forget_loads.mutate(index), any);
    if (varies(index) || moves_along(index, axis::depth) || !bounds.is_bounded() ||
        !ir::can_prove(bounds.min >= range_.min) ||
        !ir::can_prove(bounds.max <= Halide::max(range_.min + range_.extent - 1, range_.min))) {
      throw NoMatch();
    }
    return statistic(Kind::sum, Halide::select(column() == index, value_, 0.0F), 0);
  }

  bool varies(const Expr& expr) const {
    bool reads_sum = false;
    for_each_node<ir::Variable>(expr, [&](const ir::Variable* each) { reads_sum |= as_accumulator(each) == 0; });
    return reads_sum || uses_variable(expr, provisional_variable(reduced_));
  }

  /// One word of the statistic of these terms. A maximum is also the first word of their exponentials.
  Expr statistic(Kind kind, const Expr& term, int word) {
    if (reads_statistics(term)) throw NoMatch();
    std::vector<Statistic>& all = fusion_.statistics;
    const auto has_peak = [](Kind each) { return each == Kind::maximum || each == Kind::exponentials; };
    auto found = std::ranges::find_if(all, [&](const Statistic& known) {
      return (known.kind == kind || (has_peak(known.kind) && has_peak(kind))) && ir::graph_equal(known.term, term);
    });
    if (found == all.end()) found = all.insert(found, {kind, term});
    if (kind == Kind::exponentials) found->kind = kind;
    return accumulator_variable(Statistic::value(static_cast<int>(found - all.begin()), word));
  }

  Expr reduce(const Reduction& reduction) {
    if (uses_variable(reduction.start, provisional_variable(reduced_)) ||
        uses_variable(reduction.update, provisional_variable(reduced_)) ||
        uses_variable(reduction.predicate, provisional_variable(reduced_)) ||
        !are_same_ranges(reduction.ranges, {range_})) {
      throw NoMatch();
    }
    const auto along_row = [&](const Expr& expr) {
      return replaced(axis_variable(axis::depth), column(), resolve(expr));
    };
    const Expr start = resolve(reduction.start), counts = along_row(reduction.predicate);
    const auto masked = [&](const Expr& term, float neutral) {
      return ir::is_const_one(counts) ? term : Halide::select(counts, term, neutral);
    };
    constexpr float least = -std::numeric_limits<float>::infinity();
    if (const Expr term = reduction.term(); term.defined()) return start + sum_of(masked(along_row(term), 0));
    const auto term_of = [&](const auto* extreme) {
      if (ir::equal(extreme->a, Reduction::running())) return along_row(extreme->b);
      if (ir::equal(extreme->b, Reduction::running())) return along_row(extreme->a);
      throw NoMatch();
    };
    if (const auto* max = reduction.update.as<ir::Max>())
      return Halide::max(start, statistic(Kind::maximum, masked(term_of(max), least), 0));
    if (const auto* choice = reduction.update.as<ir::Select>();
        choice && ir::graph_equal(choice, ops::max(Reduction::running(), choice->false_value))) {
      // A graph's maximum is NaN if any term is.
      const Expr term = masked(along_row(choice->false_value), least);
      const Expr nans = statistic(Kind::sum, Halide::select(ops::ne(term, term), term, 0.0F), 0);
      return ops::max(start, statistic(Kind::maximum, term, 0) + nans);
    }
    if (const auto* min = reduction.update.as<ir::Min>())
      return Halide::min(start, -statistic(Kind::maximum, masked(-term_of(min), least), 0));
    throw NoMatch();
  }

  /// An expression as x − c, where c is the same all along the row, and x needs no statistic.
  std::pair<Expr, Expr> centred(const Expr& expr) const {
    if (!reads_statistics(expr)) return {expr, 0.0F};
    const auto shifted = [&](const Expr& rest, const Expr& by) {
      const auto [x, centre] = centred(rest);
      return std::pair(x, centre + by);
    };
    if (const auto* sub = expr.as<ir::Sub>(); sub && !varies(sub->b)) return shifted(sub->a, sub->b);
    if (const auto* add = expr.as<ir::Add>(); add && !varies(add->b)) return shifted(add->a, -add->b);
    if (const auto* mul = expr.as<ir::Mul>(); mul && !varies(mul->b)) {
      const auto [x, centre] = centred(mul->a);
      return {x * mul->b, centre * mul->b};
    }
    throw NoMatch();
  }

  /// A term may depend on other statistics only through a factor, or as the centre of an exponential or of a square.
  Expr sum_of(const Expr& term) {
    if (!reads_statistics(term)) return statistic(Kind::sum, term, 0);
    if (const auto* div = term.as<ir::Div>(); div && !varies(div->b)) return sum_of(div->a) / div->b;
    if (const auto* mul = term.as<ir::Mul>()) {
      if (!varies(mul->b)) return sum_of(mul->a) * mul->b;
      if (!varies(mul->a)) return mul->a * sum_of(mul->b);
      if (!ir::graph_equal(mul->a, mul->b)) throw NoMatch();
      const auto [x, centre] = centred(mul->a);
      const Expr distance = statistic(Kind::moments, x, 1) - centre, count = statistic(Kind::moments, x, 0);
      return statistic(Kind::moments, x, 2) + Halide::select(count == 0, 0.0F, count * distance * distance);
    }
    const auto* call = term.as<ir::Call>();
    if (!call || call->name != "exp_f32") throw NoMatch();
    const auto [x, centre] = centred(call->args[0]);
    const Expr total = statistic(Kind::exponentials, x, 1);
    return total * Halide::exp(statistic(Kind::exponentials, x, 0) - centre);
  }

  FusedProduct& fusion_;
  const ir::Function& product_;
  const Expr value_;
  const FuncGraph& graph_;
  std::set<std::string> members_, read_later_;
  int reduced_ = -1;
  Halide::Range range_;
};

}  // namespace

std::optional<FixedRanges> gather_row_reductions(FusedProduct& fusion, const ir::Function& product, const Expr& value,
                                                 const FuncGraph& graph, const Requests& requests) {
  FusedProduct attempt = fusion;
  try {
    FixedRanges ranges = RowMatcher(attempt, product, value, graph, requests).match();
    // The rows must run along a dimension that only one operand has, which will be b.
    const int variable = provisional_variable(ranges.begin()->first);
    if (attempt.statistics.empty() || fusion.operands[0].uses(variable) == fusion.operands[1].uses(variable) ||
        (fusion.decodes() && fusion.operands[0].uses(variable)))
      return std::nullopt;
    fusion = attempt;
    return ranges;
  } catch (const NoMatch&) {
    return std::nullopt;
  }
}

}  // namespace weft::tensor_core
