#include "dsl/kernel/lower/cpu/masked_loops.h"

#include <algorithm>
#include <set>

#include "dsl/kernel/lower/cpu/loop_tests.h"

namespace weft {
namespace {

using ir::Interval;
using ir::Stmt;

/// Whether an Expr can be moved: it is pure, and loads only from inputs, at addresses that do not depend on the loop.
bool is_movable(const Expr& expr, const std::set<std::string>& inputs, const std::string& loop) {
  bool movable = true;
  for_each_node<ir::Load>(*expr.get(), [&](const ir::Load* load) {
    movable &=
        inputs.contains(load->name) && ir::is_const_one(load->predicate) && !ir::expr_uses_var(load->index, loop);
  });
  for_each_node<ir::Call>(*expr.get(), [&](const ir::Call* call) { movable &= call->is_pure(); });
  return movable;
}

/// Finds the ranges of a loop's iterations in which its body has an effect, and in which all its tests hold.
class IterationRanges {
 public:
  IterationRanges(std::string loop, std::function<bool(const Expr&)> can_move)
      : loop_(std::move(loop)), can_move_(std::move(can_move)) {}

  Interval live = Interval::nothing();       ///< No iteration outside this range has an effect.
  Interval steady = Interval::everything();  ///< In this range, all of `tests` hold in every lane.
  std::vector<Expr> tests;

  /// `reach` bounds the iterations in which `stmt` runs.
  void scan(const Stmt& stmt, const Interval& reach) {
    if (const auto* let = stmt.as<ir::LetStmt>()) return scan(let->body, reach);
    if (const auto* block = stmt.as<ir::Block>()) {
      scan(block->first, reach);
      return scan(block->rest, reach);
    }
    if (const auto* branch = stmt.as<ir::IfThenElse>()) {
      if (branch->else_case.defined()) scan(branch->else_case, reach);
      return scan(branch->then_case, narrow(reach, branch->condition));
    }
    const auto* store = stmt.as<ir::Store>();
    const Interval acts = store ? narrow(reach, store->predicate) : reach;
    live.include({simplified(acts.min), simplified(acts.max)});
    live = {simplified(live.min), simplified(live.max)};
  }

 private:
  static Expr simplified(const Expr& end) { return end.type() == Halide::Int(32) ? ir::simplify(end) : end; }

  Interval narrow(const Interval& reach, const Expr& condition) {
    if (const auto* both = condition.as<ir::And>()) return narrow(narrow(reach, both->a), both->b);
    if (const auto* each = condition.as<ir::Broadcast>()) return narrow(reach, each->value);
    const bool orders = condition.as<ir::LT>() != nullptr || condition.as<ir::LE>() != nullptr;
    if (!orders || !ir::expr_uses_var(condition, loop_) || !can_move_(condition)) return reach;
    const Interval always = ir::solve_for_inner_interval(in_every_lane(condition), loop_);
    const bool known = std::ranges::any_of(tests, [&](const Expr& test) { return ir::graph_equal(test, condition); });
    if (!known && !always.is_empty()) {
      tests.push_back(condition);
      steady = Interval::make_intersection(steady, always);
    }
    const Interval ever = ir::solve_for_outer_interval(ir::simplify(!in_every_lane(!condition)), loop_);
    return ever.is_empty() ? reach : Interval::make_intersection(reach, ever);
  }

  std::string loop_;
  std::function<bool(const Expr&)> can_move_;
};

class SplitMaskedLoops : public ir::IRMutator {
 public:
  explicit SplitMaskedLoops(const FuncGraph& graph) {
    for (const Halide::Parameter& input : graph.inputs) inputs_.insert(input.name());
    for (const ir::Function& func : graph.funcs) {
      for (std::size_t i = 0; i < func.updates().size(); ++i) {
        if (!ir::is_const_one(func.updates()[i].predicate())) {
          masked_stages_.push_back(func.name() + ".s" + std::to_string(i + 1) + ".");
        }
      }
    }
  }

  bool has_work() const { return !masked_stages_.empty(); }

 private:
  using ir::IRMutator::visit;
  Stmt visit(const ir::For* loop) override {
    if (!is_innermost(*loop)) return ir::IRMutator::visit(loop);
    const auto owns = [&](const std::string& stage) { return loop->name.starts_with(stage); };
    const bool may_split = loop->for_type == ir::ForType::Serial && loop->partition_policy != Halide::Partition::Never;
    return may_split && std::ranges::any_of(masked_stages_, owns) ? split(loop) : Stmt(loop);
  }

  Stmt split(const ir::For* loop) const {
    const auto can_move = [&](const Expr& expr) { return is_movable(expr, inputs_, loop->name); };
    ir::Scope<> kept;
    const Stmt body = expose_tests(loop->body, can_move, kept);
    IterationRanges ranges(loop->name,
                           [&](const Expr& test) { return can_move(test) && !ir::expr_uses_vars(test, kept); });
    ranges.scan(body, Interval::everything());
    if (ranges.tests.empty()) return loop;

    // Four boundaries cut the loop into a prologue with tests, a steady state without them, and an epilogue with tests.
    std::vector<std::pair<std::string, Expr>> boundaries;
    const auto boundary = [&](const char* name, bool bounded, const Expr& wanted, const Expr& low, const Expr& high,
                              const Expr& otherwise) {
      if (!bounded) return otherwise;
      boundaries.emplace_back(loop->name + name, ir::simplify(Halide::max(Halide::min(wanted, high), low)));
      return ir::Variable::make(Halide::Int(32), boundaries.back().first);
    };
    const auto start_of = [&](const char* name, const Interval& range, const Expr& low, const Expr& high) {
      return boundary(name, range.has_lower_bound(), range.min, low, high, low);
    };
    const auto end_of = [&](const char* name, const Interval& range, const Expr& low, const Expr& high) {
      return boundary(name, range.has_upper_bound(), range.has_upper_bound() ? range.max + 1 : high, low, high, high);
    };
    const Expr loop_end = loop->min + loop->extent;
    const Expr start = start_of(".live_start", ranges.live, loop->min, loop_end);
    const Expr end = end_of(".live_end", ranges.live, start, loop_end);
    const Expr steady_start = start_of(".steady_start", ranges.steady, start, end);
    const Expr steady_end = end_of(".steady_end", ranges.steady, steady_start, end);

    std::vector<Stmt> pieces;
    const auto add = [&](const Expr& from, const Expr& to, const Stmt& piece) {
      if (from.same_as(to)) return;
      pieces.push_back(
          ir::For::make(loop->name, from, to - from, loop->for_type, loop->partition_policy, loop->device_api, piece));
    };
    add(start, steady_start, loop->body);
    add(steady_start, steady_end, ir::common_subexpression_elimination(assuming(ranges.tests, body)));
    add(steady_end, end, loop->body);
    Stmt result = ir::Block::make(pieces);
    for (; !boundaries.empty(); boundaries.pop_back())
      result = ir::LetStmt::make(boundaries.back().first, boundaries.back().second, result);
    return result;
  }

  std::set<std::string> inputs_;
  std::vector<std::string> masked_stages_;  ///< The prefixes of their loops' names.
};

}  // namespace

Stmt split_masked_loops(const Stmt& stmt, const FuncGraph& graph) {
  SplitMaskedLoops splitter(graph);
  return splitter.has_work() ? splitter.mutate(stmt) : stmt;
}

}  // namespace weft
