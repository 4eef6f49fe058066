#include "dsl/kernel/lower/floats/blocked_sums.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "generators/ops/long_sums.h"

namespace weft {
namespace {

using ir::Call;
using ir::Stmt;

/// Names a call that takes a term's position and the block size. It is true where any block but the first starts.
constexpr const char* starts_block = "weft_starts_block";

/// The terms that an update adds to any one point.
struct Terms {
  Expr count = 1;
  Expr position = 0;
};

Terms terms_of(const ir::Definition& update) {
  Terms terms;
  for (const ir::ReductionVariable& rvar : update.schedule().rvars()) {
    if (std::ranges::any_of(update.args(), [&](const Expr& arg) { return ir::expr_uses_var(arg, rvar.var); })) continue;
    terms.position += (ir::Variable::make(Halide::Int(32), rvar.var) - rvar.min) * terms.count;
    terms.count *= rvar.extent;
  }
  return {ir::simplify(terms.count), ir::simplify(terms.position)};
}

Expr is_short(const ir::Definition& update, int longest_run) {
  Expr count = terms_of(update).count;
  if (reads_data(count)) {
    const Expr unknown = ir::Variable::make(Halide::Int(32), "unknown");
    ir::Scope<ir::Interval> scope;
    scope.push("unknown", ir::Interval::everything());
    count = Rewriter([&](const Expr& expr) {
              return expr.as<Call>() && reads_data(expr) ? Halide::cast(expr.type(), unknown) : Expr();
            }).mutate(count);
    const ir::Interval range = ir::bounds_of_expr_in_scope(count, scope);
    if (!range.has_upper_bound()) return ir::const_false();
    count = range.max;
  }
  return ir::simplify(count <= longest_run);
}

struct MarkedSum {
  ir::Function func;
  int longest_run;
  Expr is_short = ir::const_true();
};

/// Skips outputs, which have no room for a second value, and atomic sums, whose terms are added in no fixed order.
std::vector<MarkedSum> sums_that_may_be_long(const FuncGraph& graph) {
  std::vector<MarkedSum> sums;
  for (const ir::Function& func : reachable_funcs(graph.outputs)) {
    const std::vector<std::string>& tags = func.get_trace_tags();
    const auto tag =
        std::ranges::find_if(tags, [](const auto& text) { return text.starts_with(ops::longest_run_tag); });
    if (tag == tags.end() || graph.is_output(func)) continue;
    MarkedSum sum{func, std::stoi(tag->substr(ops::longest_run_tag.size()))};
    bool is_ordered = true;
    for (const ir::Definition& update : func.updates()) {
      for (const ir::Definition& branch : branches_of(update)) {
        is_ordered &= !branch.schedule().atomic();
        sum.is_short = ir::simplify(sum.is_short && is_short(branch, sum.longest_run));
      }
    }
    if (is_ordered && !ir::is_const_one(sum.is_short)) sums.push_back(sum);
  }
  return sums;
}

/// Rewrites each read of a Func by `rule`, which is given reads of both elements of its Tuple at the same point.
Rewriter for_reads_of(const std::string& func, const std::function<Expr(const Expr& block, const Expr& total)>& rule) {
  return Rewriter([=](const Expr& expr) {
    const auto* call = expr.as<Call>();
    if (call == nullptr || call->call_type != Call::Halide || call->name != func) return Expr();
    return rule(expr, Call::make(call->type, func, call->args, Call::Halide, call->func, 1));
  });
}

/// This is compensated summation: a block starts from the total's rounding error, so errors do not build up over
/// blocks.
void block_update(ir::Definition update, const MarkedSum& sum) {
  const Terms terms = terms_of(update);
  const int size = sum.longest_run / 4;
  // The explicit test of the remainder lets Halide simplify the condition away in most copies of an unrolled term.
  const Expr starts = ir::is_const_one(is_short(update, sum.longest_run))
                          ? ir::const_false()
                          : terms.count > sum.longest_run && terms.position % size == 0 &&
                                Call::make(Halide::Bool(), starts_block, {terms.position, size}, Call::PureExtern);
  Expr new_total;
  Rewriter restart = for_reads_of(sum.func.name(), [&](const Expr& block, const Expr& total) {
    const Expr joined = Halide::strict_float(total + block);
    const Expr infinity = ir::make_const(block.type(), std::numeric_limits<double>::infinity());
    const Expr left_out = Halide::strict_float(
        Halide::select(Halide::abs(joined) < infinity, block - (joined - total), ir::make_zero(block.type())));
    new_total = Halide::select(starts, joined, total);
    return Halide::select(starts, left_out, block);
  });
  const Expr new_block = restart.mutate(ir::substitute_in_all_lets(update.values()[0]));
  // Halide reads both old values before it stores either only if it sees a read outside any call, as a let is.
  update.values() = {ir::common_subexpression_elimination(new_block), new_total};
}

void block_sum(const MarkedSum& sum) {
  ir::Function func = sum.func;
  const Halide::Type type = func.output_types()[0];
  for (ir::Definition branch : branches_of(func.definition())) branch.values().push_back(ir::make_zero(type));
  for (const ir::Definition& update : func.updates()) {
    for (const ir::Definition& branch : branches_of(update)) block_update(branch, sum);
  }
  const std::vector<ir::Definition> stages = stages_of(func);
  const std::string name = func.name();
  func.update_with_deserialization(name, name, {type, type}, {}, Halide::AnyDims, std::vector(func.args()),
                                   ir::FuncSchedule(func.schedule()), stages[0], {stages.begin() + 1, stages.end()}, "",
                                   {}, {}, "", Halide::NameMangling::Default, Halide::DeviceAPI::Host, Expr(), false,
                                   false, false, {}, false, true);
  func.create_output_buffers({type, type}, func.dimensions());
}

Expr spelt_out(const Call* test) { return test->args[0] > 0 && test->args[0] % test->args[1] == 0; }

/// Finds the `starts_block` calls that depend on a loop, and each one's position with the body's lets substituted.
class BlockStartTests : public ir::IRVisitor {
 public:
  explicit BlockStartTests(const ir::For* loop) : loop_(loop->name) { loop->body.accept(this); }

  std::multimap<Expr, Expr, ir::IRDeepCompare> positions;

  Stmt replace(const Stmt& body, const std::function<Expr(const Call*)>& with) const {
    return Rewriter([&](const Expr& expr) {
             const auto* call = expr.as<Call>();
             return call != nullptr && call->name == starts_block && positions.contains(expr) ? with(call) : Expr();
           })
        .mutate(body);
  }

 private:
  using ir::IRVisitor::visit;
  template <class Let>
  void enter(const Let* let) {
    let->value.accept(this);
    lets_.emplace_back(let->name, let->value);
    let->body.accept(this);
    lets_.pop_back();
  }
  void visit(const ir::Let* let) override { enter(let); }
  void visit(const ir::LetStmt* let) override { enter(let); }

  void visit(const Call* call) override {
    if (call->name != starts_block) return ir::IRVisitor::visit(call);
    Expr position = call->args[0];
    for (const auto& [name, value] : std::views::reverse(lets_)) position = ir::substitute(name, value, position);
    if (ir::expr_uses_var(position, loop_)) positions.emplace(call, position);
  }

  std::string loop_;
  std::vector<std::pair<std::string, Expr>> lets_;
};

/// Iteration i of a loop adds the `stride` terms that start at `first + stride·i`.
struct Stride {
  Expr first;
  int stride;
  int block;
};

std::optional<Stride> stride_of(const ir::For* loop, const BlockStartTests& tests) {
  const Expr step = ir::Variable::make(Halide::Int(32), loop->name);
  const auto& [some_test, some_position] = *tests.positions.begin();
  const Expr block = some_test.as<Call>()->args[1];
  const Expr origin = ir::simplify(ir::substitute(loop->name, 0, some_position));
  const auto stride = ir::as_const_int(ir::simplify(ir::substitute(loop->name, 1, some_position) - origin));
  bool reads_memory = false;
  for_each_node<ir::Load>(*origin.get(), [&](const ir::Load*) { reads_memory = true; });
  if (loop->for_type != ir::ForType::Serial || stride.value_or(0) < 1 || reads_memory) return std::nullopt;
  std::vector<std::int64_t> offsets;
  for (const auto& [test, position] : tests.positions) {
    const auto offset = ir::as_const_int(ir::simplify(position - origin - step * static_cast<int>(*stride)));
    if (!offset || !ir::equal(test.as<Call>()->args[1], block)) return std::nullopt;
    offsets.push_back(*offset);
  }
  const auto [least, most] = std::ranges::minmax(offsets);
  if (most - least >= *stride) return std::nullopt;
  return Stride{origin + static_cast<int>(least), static_cast<int>(*stride),
                static_cast<int>(*ir::as_const_int(block))};
}

/// Between the starts of blocks, an update stores back the total that it has just loaded. This removes those stores.
class DropIdleStores : public ir::IRMutator {
  using ir::IRMutator::visit;

  Stmt visit(const ir::LetStmt* let) override {
    // Such a let holds nothing but the stores of one Tuple, which may share an allocation but no element.
    const auto* load = let->value.as<ir::Load>();
    if (load == nullptr || let->name.find(".1.value") == std::string::npos) return ir::IRMutator::visit(let);
    const ir::ScopedValue<const ir::Store*> within(idle_, nullptr);
    for_each_node<ir::Store>(let->body, [&](const ir::Store* store) {
      const auto* value = store->value.as<ir::Variable>();
      if (value != nullptr && value->name == let->name && store->name == load->name &&
          ir::equal(store->index, load->index) && ir::equal(store->predicate, load->predicate)) {
        idle_ = store;
      }
    });
    const Stmt body = mutate(let->body);
    return ir::stmt_uses_var(body, let->name) ? ir::LetStmt::make(let->name, let->value, body) : body;
  }

  Stmt visit(const ir::Store* store) override { return store == idle_ ? ir::Evaluate::make(0) : Stmt(store); }

  const ir::Store* idle_ = nullptr;
};

class Peeler : public ir::IRMutator {
 public:
  explicit Peeler(bool is_guarded) : is_guarded_(is_guarded) {}

 private:
  using ir::IRMutator::visit;

  Stmt visit(const ir::For* outer) override {
    Stmt mutated = ir::IRMutator::visit(outer);
    const auto* loop = mutated.as<ir::For>();
    const BlockStartTests tests(loop);
    if (tests.positions.empty()) return mutated;
    const auto over = [&](const Expr& min, const Expr& extent, const Stmt& body) {
      return ir::For::make(loop->name, min, extent, loop->for_type, loop->partition_policy, loop->device_api, body);
    };
    const Stmt testing = tests.replace(loop->body, spelt_out);
    const std::optional<Stride> steps = stride_of(loop, tests);
    // With guards, a much unrolled body is very slow to compile twice, and its one test costs little beside them.
    if (!steps || (is_guarded_ && steps->stride >= 16)) return over(loop->min, loop->extent, testing);

    const auto variable = [&](const char* suffix) { return ir::Variable::make(Halide::Int(32), loop->name + suffix); };
    const auto block_reached_by = [&](const Expr& step) {
      return ir::simplify((steps->first + step * steps->stride + (steps->stride - 1)) / steps->block);
    };
    const auto step_that_starts = [&](const Expr& block) {
      return (block * steps->block - steps->first) / steps->stride;
    };
    const Expr block = variable("_block"), begin = variable("_begin"), end = variable("_end");
    const Expr loop_end = loop->min + loop->extent;
    const Expr first_block = block_reached_by(loop->min), last_block = block_reached_by(loop_end - 1);
    const Expr peels = block > 0 && begin == step_that_starts(block) && begin < end;
    const Expr rest = begin + Halide::cast<int>(peels);
    const Stmt plain = ir::simplify(tests.replace(loop->body, [](const Call*) { return ir::const_false(); }));
    Stmt body = ir::Block::make(ir::IfThenElse::make(peels, ir::LetStmt::make(loop->name, begin, testing)),
                                over(rest, end - rest, plain));
    body = ir::LetStmt::make(loop->name + "_end",
                             Halide::select(block == last_block, loop_end, step_that_starts(block + 1)), body);
    body = ir::LetStmt::make(loop->name + "_begin", Halide::max(loop->min, step_that_starts(block)), body);
    return ir::For::make(loop->name + "_block", first_block, ir::simplify(last_block - first_block + 1),
                         ir::ForType::Serial, Halide::Partition::Never, loop->device_api, body);
  }

  const bool is_guarded_;
};

}  // namespace

Expr has_only_short_sums(const FuncGraph& graph) {
  Expr all = ir::const_true();
  for (const MarkedSum& sum : sums_that_may_be_long(graph)) all = all && sum.is_short;
  return ir::simplify(all);
}

void block_long_sums(FuncGraph& graph, const Expr& if_long) {
  const Expr all_short = has_only_short_sums(graph);
  if (if_long.defined() && !ir::is_const(all_short)) {
    // Halide learns no bound from a strict comparison, so the loops are just those that it makes without this test.
    const Expr opaque = Halide::strict_float(Halide::cast<float>(all_short) == 1);
    graph.requirements.push_back(ir::AssertStmt::make(opaque, if_long));
    return;
  }
  for (const MarkedSum& sum : sums_that_may_be_long(graph)) {
    block_sum(sum);
    Rewriter add_up = for_reads_of(
        sum.func.name(), [](const Expr& block, const Expr& total) { return Halide::strict_float(total + block); });
    for (ir::Function reader : graph.funcs) {
      if (!reader.same_as(sum.func)) reader.mutate(&add_up);
    }
  }
}

Stmt peel_block_starts(const Stmt& stmt, bool is_guarded) {
  bool has_blocks = false;
  for_each_node<Call>(stmt, [&](const Call* call) { has_blocks |= call->name == starts_block; });
  if (!has_blocks) return stmt;
  return Rewriter([](const Expr& expr) {
           const auto* call = expr.as<Call>();
           return call != nullptr && call->name == starts_block ? spelt_out(call) : Expr();
         })
      .mutate(DropIdleStores().mutate(Peeler(is_guarded).mutate(stmt)));
}

}  // namespace weft
