#include "dsl/kernel/algorithm/scan.h"

#include <algorithm>

#include "generators/ops/scans.h"

namespace weft {
namespace {

using Step = Scan::Step;

/// `factor * previous + offset`. An undefined factor is 1, and an undefined offset 0.
struct Line {
  Expr factor, offset;
};

class ScanMatcher {
 public:
  ScanMatcher(const ir::Function& func, const Expr& value, const Expr& previous)
      : func_(func), value_(value), previous_(previous) {}

  bool match(Scan& scan) const {
    scan.rounds = type_.is_float();
    return is_declared(scan) || is_extremum(scan) || is_linear(scan);
  }

 private:
  bool is_term(const Expr& expr) const { return !ir::expr_uses_var(expr, previous_.as<ir::Variable>()->name); }

  bool is_declared(Scan& scan) const {
    if (std::ranges::count(func_.get_trace_tags(), ops::associative_tag) == 0 || !ir::is_const_zero(scan.first))
      return false;
    Expr own;
    for_each_node<ir::Call>(value_, [&](const ir::Call* call) { own = call->name == func_.name() ? call : own; });
    scan.step = {own};
    scan.compose = [value = value_, previous = previous_, name = func_.name()](const Step& a, const Step& b) {
      return Step{Rewriter([&](const Expr& part) {
                    const auto* call = part.as<ir::Call>();
                    return part.same_as(previous) ? a[0] : call != nullptr && call->name == name ? b[0] : Expr();
                  }).mutate(value)};
    };
    return true;
  }

  /// A float's `min` and `max` give the second operand if either is NaN, so only with the previous element there do
  /// they skip NaN terms in any grouping.
  template <class Node>
  bool is_extremum(Scan& scan, const Expr& identity) const {
    const auto* node = value_.as<Node>();
    if (node == nullptr) return false;
    const bool is_last = node->b.same_as(previous_) && is_term(node->a);
    if (!is_last && (type_.is_float() || !node->a.same_as(previous_) || !is_term(node->b))) return false;
    scan.step = {Node::make(is_last ? node->a : node->b, identity)};
    scan.identity = {identity};
    scan.rounds = false;
    scan.compose = [](const Step& a, const Step& b) { return Step{Node::make(b[0], a[0])}; };
    return true;
  }

  bool is_extremum(Scan& scan) const {
    return is_extremum<ir::Min>(scan, type_.max()) || is_extremum<ir::Max>(scan, type_.min());
  }

  std::optional<Line> line_of(const Expr& expr) const {
    const Expr zero = ir::make_zero(type_), one = ir::make_one(type_);
    if (expr.same_as(previous_)) return Line();
    const auto of_one = [&](const Expr& a, const Expr& b) {
      return is_term(a) == is_term(b) ? std::nullopt : line_of(is_term(a) ? b : a);
    };
    const auto shifted = [](std::optional<Line> line, const Expr& term) {
      if (line) line->offset = line->offset.defined() ? line->offset + term : term;
      return line;
    };
    const auto scaled = [](std::optional<Line> line, const Expr& term) {
      if (line)
        line = {line->factor.defined() ? line->factor * term : term,
                line->offset.defined() ? line->offset * term : Expr()};
      return line;
    };
    if (const auto* node = expr.as<ir::Add>())
      return shifted(of_one(node->a, node->b), is_term(node->a) ? node->a : node->b);
    if (const auto* node = expr.as<ir::Mul>())
      return scaled(of_one(node->a, node->b), is_term(node->a) ? node->a : node->b);
    if (const auto* node = expr.as<ir::Sub>()) {
      const std::optional<Line> line = of_one(node->a, node->b);
      return is_term(node->b) ? shifted(line, zero - node->b) : shifted(scaled(line, zero - one), node->a);
    }
    if (!type_.is_float()) return std::nullopt;
    if (const auto* node = expr.as<ir::Div>(); node != nullptr && is_term(node->b))
      return scaled(line_of(node->a), one / node->b);
    const ir::Call* lerp = ir::Call::as_intrinsic(expr, {ir::Call::lerp});
    if (lerp == nullptr || !is_term(lerp->args[2]) || lerp->args[2].type() != type_) return std::nullopt;
    return line_of(lerp->args[0] * (one - lerp->args[2]) + lerp->args[1] * lerp->args[2]);
  }

  bool is_linear(Scan& scan) const {
    const std::optional<Line> line = type_.is_bool() ? std::nullopt : line_of(value_);
    if (!line || (!line->factor.defined() && !line->offset.defined())) return false;
    const Expr zero = ir::make_zero(type_), one = ir::make_one(type_);
    // The product of some factors may overflow where the scan does not, and only an unsigned one then wraps.
    const auto times = [word = type_.is_int() ? type_.with_code(Halide::Type::UInt) : type_](const Expr& a,
                                                                                             const Expr& b) {
      return Halide::cast(a.type(), Halide::cast(word, a) * Halide::cast(word, b));
    };
    if (!line->factor.defined()) {
      std::tie(scan.step, scan.identity) = std::pair(Step{line->offset}, Step{zero});
      scan.compose = [](const Step& a, const Step& b) { return Step{a[0] + b[0]}; };
    } else if (!line->offset.defined()) {
      std::tie(scan.step, scan.identity) = std::pair(Step{line->factor}, Step{one});
      scan.compose = [=](const Step& a, const Step& b) { return Step{times(a[0], b[0])}; };
    } else {
      std::tie(scan.step, scan.identity) = std::pair(Step{line->factor, line->offset}, Step{one, zero});
      scan.compose = [=](const Step& a, const Step& b) { return Step{times(a[0], b[0]), times(a[1], b[0]) + b[1]}; };
    }
    return true;
  }

  const ir::Function& func_;
  const Expr value_, previous_;
  const Halide::Type type_ = value_.type();
};

}  // namespace

std::optional<std::pair<std::int64_t, std::int64_t>> Scan::range() const {
  const auto low = ir::as_const_int(first), high = ir::as_const_int(last);
  return low && high ? std::optional(std::pair(*low, *high)) : std::nullopt;
}

bool fits_one_chunk(const std::optional<std::pair<std::int64_t, std::int64_t>>& range, std::int64_t size) {
  return range && ir::div_imp(range->first, size) == ir::div_imp(range->second, size);
}

std::optional<Scan> as_scan(const ir::Function& func, const ir::Definition& update) {
  const std::vector<ir::ReductionVariable>& rvars = update.schedule().rvars();
  if (rvars.size() != 1 || update.values().size() != 1 || !ir::is_const_one(update.predicate())) return std::nullopt;
  std::vector<Expr> own;
  std::vector<int> moving;
  for (int d = 0; d < func.dimensions(); ++d) {
    const auto* var = own.emplace_back(ir::substitute_in_all_lets(update.args()[d])).as<ir::Variable>();
    if (var == nullptr || var->name != func.args()[d]) moving.push_back(d);
  }
  if (moving.size() != 1 || reads_data(own[moving[0]])) return std::nullopt;
  Scan scan{.dimension = moving[0]};
  const std::string& r = rvars[0].var;
  const auto at_step = [&](const Expr& step) { return ir::substitute(r, step, own[scan.dimension]); };
  const Expr slope = ir::simplify(at_step(ir::Variable::make(Halide::Int(32), r) + 1) - own[scan.dimension]);
  if (!ir::is_const_one(slope) && !ir::is_const(slope, -1)) return std::nullopt;
  scan.is_forward = ir::is_const_one(slope);
  scan.first = ir::simplify(scan.flipped(at_step(rvars[0].min)) - 1);
  scan.last = ir::simplify(scan.first + Halide::max(rvars[0].extent, 0));
  if (std::ranges::any_of(func.args(), [&](const std::string& var) { return ir::expr_uses_var(scan.first, var); }))
    return std::nullopt;

  // The value is written in terms of the coordinate, and of a name for the element before.
  const Expr coordinate = Halide::Var(func.args()[scan.dimension]);
  Expr previous = ir::Variable::make(update.values()[0].type(), ir::unique_name('t'));
  const Expr whole = ir::substitute_in_all_lets(update.values()[0]);
  bool reads_elsewhere = false;
  const Expr value = Rewriter([&](const Expr& part) -> Expr {
                       const auto* call = part.as<ir::Call>();
                       if (call == nullptr || call->call_type != ir::Call::Halide || call->name != func.name())
                         return {};
                       const auto is_at = [&](const Expr& offset) {
                         for (int d = 0; d < func.dimensions(); ++d) {
                           if (!ir::can_prove(call->args[d] == (d == scan.dimension ? own[d] - offset : own[d])))
                             return false;
                         }
                         return true;
                       };
                       if (is_at(slope)) return previous;
                       reads_elsewhere |= !is_at(0);
                       return {};
                     }).mutate(whole);
  const Expr step = ir::simplify((coordinate - at_step(0)) * slope);
  const Expr moved = Rewriter([&](const Expr& part) {
                       return part.as<ir::Variable>() != nullptr && part.as<ir::Variable>()->name == r ? step : Expr();
                     }).mutate(value);
  return !reads_elsewhere && ScanMatcher(func, moved, previous).match(scan) ? std::optional(scan) : std::nullopt;
}

}  // namespace weft
