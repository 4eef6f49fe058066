#include "dsl/kernel/lower/cpu/choice_loops.h"

#include "dsl/kernel/lower/cpu/loop_tests.h"
#include "dsl/kernel/lower/lazy_choices.h"

namespace weft {
namespace {

using ir::Stmt;

/// Each cut copies the loop's body, so a loop is cut at most this many times.
constexpr int max_cuts = 64;

bool depends_only_on_coordinates(const Expr& expr) {
  bool is_plain = true;
  for_each_node<ir::Load>(expr, [&](const ir::Load*) { is_plain = false; });
  for_each_node<ir::Call>(expr, [&](const ir::Call* call) { is_plain &= call->is_pure(); });
  return is_plain;
}

class LoopCutter {
 public:
  explicit LoopCutter(const ir::For& loop) : loop_(loop) {}

  Stmt run() {
    const Stmt body = expose_tests(loop_.body, depends_only_on_coordinates, kept_);
    const Stmt pieces = cut(body, loop_.min, loop_.min + loop_.extent);
    return cuts_ == 0 ? Stmt(&loop_) : pieces;
  }

 private:
  /// The test of the outermost choice between buffers, if there is one.
  Expr first_test(const Stmt& body) const {
    Expr found;
    for_each_node<ir::Select>(*body.get(), [&](const ir::Select* choice) {
      if (found.defined()) return;
      const auto* uniform = choice->condition.as<ir::Broadcast>();
      const Expr& test = uniform ? uniform->value : choice->condition;
      const bool orders = test.as<ir::LT>() != nullptr || test.as<ir::LE>() != nullptr;
      if (orders && depends_only_on_coordinates(test) && !ir::expr_uses_vars(test, kept_) && chooses_buffers(*choice))
        found = test;
    });
    return found;
  }

  /// With constant ends, simplifying the loop removes the clamps that its range makes needless.
  Stmt piece(const Stmt& body, const Expr& from, const Expr& to) const {
    const Stmt loop =
        ir::For::make(loop_.name, from, to - from, loop_.for_type, loop_.partition_policy, loop_.device_api, body);
    return ir::common_subexpression_elimination(ir::simplify(loop, /*remove_dead_code=*/false));
  }

  Stmt cut(const Stmt& body, const Expr& from, const Expr& to) {
    Expr test = cuts_ < max_cuts ? first_test(body) : Expr();
    if (!test.defined()) return piece(body, from, to);
    const auto cut_if = [&](const Expr& known, const Expr& start, const Expr& end) {
      return cut(assuming({known}, body), start, end);
    };
    if (test.type().is_scalar() && !ir::expr_uses_var(test, loop_.name)) {
      ++cuts_;
      const Stmt if_true = cut_if(test, from, to);
      return ir::IfThenElse::make(test, if_true, cut_if(negation(test), from, to));
    }
    ir::Interval holds = ir::solve_for_inner_interval(in_every_lane(test), loop_.name);
    ir::Interval fails = ir::solve_for_inner_interval(in_every_lane(negation(test)), loop_.name);
    if (holds.has_lower_bound()) {
      std::swap(holds, fails);
      test = negation(test);
    }
    const bool is_one_cut =
        holds.has_upper_bound() && !holds.has_lower_bound() && fails.has_lower_bound() && !fails.has_upper_bound();
    if (!is_one_cut) return piece(body, from, to);
    ++cuts_;
    const Expr first_mixed = ir::simplify(Halide::max(Halide::min(holds.max + 1, to), from));
    const Expr first_failing = ir::simplify(Halide::max(Halide::min(fails.min, to), first_mixed));
    const Stmt before = cut_if(test, from, first_mixed);
    return ir::Block::make(
        {before, piece(body, first_mixed, first_failing), cut_if(negation(test), first_failing, to)});
  }

  const ir::For& loop_;
  ir::Scope<> kept_;
  int cuts_ = 0;
};

class ChoiceSplitter : public ir::IRMutator {
  using ir::IRMutator::visit;
  Stmt visit(const ir::For* loop) override {
    if (!is_innermost(*loop)) return ir::IRMutator::visit(loop);
    bool chooses = false;
    for_each_node<ir::Select>(*loop->body.get(),
                              [&](const ir::Select* choice) { chooses = chooses || chooses_buffers(*choice); });
    const bool may_split = loop->for_type == ir::ForType::Serial && loop->partition_policy != Halide::Partition::Never;
    return chooses && may_split ? LoopCutter(*loop).run() : Stmt(loop);
  }
};

}  // namespace

Stmt split_loops_at_choices(const Stmt& stmt) { return ChoiceSplitter().mutate(stmt); }

}  // namespace weft
