#include "dsl/kernel/lower/workarounds/check_sliding.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/apply/sites.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Halide::TailStrategy;

/// One end of the region that a Func is computed over.
struct Edge {
  const ir::Function* func;
  std::string var;
  bool is_min;
  Expr formula;
  std::optional<std::int64_t> first;  ///< Its value in the first iteration, for buffers of a sample size.
};

class EdgeFinder : public ir::IRVisitor {
 public:
  static std::vector<Edge> edges_in(const ir::Stmt& nest, const FuncGraph& graph) {
    EdgeFinder finder(graph);
    nest.accept(&finder);
    return std::move(finder.edges_);
  }

 private:
  using ir::IRVisitor::visit;

  struct Value {
    Expr formula;
    Expr sample;
  };

  explicit EdgeFinder(const FuncGraph& graph) : graph_(graph) {}

  Expr sample(const Expr& formula) const {
    constexpr int sample_extent = 61;
    Rewriter substitute([&](const Expr& expr) -> Expr {
      using ir::Call;
      const Call* hint = Call::as_intrinsic(expr, {Call::likely, Call::likely_if_innermost, Call::promise_clamped});
      if (hint) return hint->args[0];
      const auto* variable = expr.as<ir::Variable>();
      if (!variable) return {};
      if (const Value* known = scope_.find(variable->name)) return known->sample;
      if (variable->type != Halide::Int(32)) return {};
      if (variable->name.find(".extent.") != std::string::npos) return sample_extent;
      return variable->name.find(".min.") != std::string::npos ? 0 : Expr();
    });
    const Expr value = ir::simplify(substitute.mutate(formula));
    return ir::is_const(value) ? value : Expr();
  }

  void visit(const ir::LetStmt* let) override {
    const ir::ScopedBinding<Value> binding(scope_, let->name, {let->value, sample(let->value)});
    let->body.accept(this);
  }

  void visit(const ir::For* loop) override {
    const ir::ScopedBinding<Value> binding(scope_, loop->name, {loop->min, sample(loop->min)});
    loop->body.accept(this);
  }

  void visit(const ir::ProducerConsumer* node) override {
    const ir::Function* func = graph_.find(node->name);
    if (node->is_producer && func && !graph_.is_output(*func) && may_slide(*func)) {
      for (const std::string& var : func->args()) {
        for (const bool is_min : {true, false}) {
          const Value* value =
              scope_.find(fmt::format("{}.s{}.{}.{}", node->name, func->updates().size(), var, is_min ? "min" : "max"));
          if (value) edges_.push_back({func, var, is_min, value->formula, ir::as_const_int(value->sample)});
        }
      }
    }
    node->body.accept(this);
  }

  const FuncGraph& graph_;
  ir::Scope<Value> scope_;
  std::vector<Edge> edges_;
};

/// Whether a tail stores into the part of a window that earlier steps computed, which lies beyond the edge that slid.
bool overlaps_window(TailStrategy tail, const Edge& edge) {
  if (tail == TailStrategy::ShiftInwards || tail == TailStrategy::ShiftInwardsAndBlend) return true;
  return !edge.is_min && (tail == TailStrategy::RoundUp || tail == TailStrategy::PredicateLoads);
}

/// Refuses a tail that would replace values of the window with others.
void check_tails(const ScheduledGraph& scheduled, const Edge& edge, const ir::Definition& definition) {
  const ir::Function& func = *edge.func;
  const ir::Function* producer = short_lived_producer(func, scheduled.graph);
  std::set<std::string> along = {edge.var};
  for (const ir::Split& split : definition.schedule().splits()) {
    const std::array names = {split.old_var, split.outer, split.inner};
    if (std::ranges::none_of(names, [&](const std::string& name) { return along.contains(name); })) continue;
    along.insert(names.begin(), names.end());
    if (split.split_type != ir::Split::SplitVar || !overlaps_window(split.tail, edge)) continue;
    const auto forbid = [&](const std::string& harm) {
      const bool shifts = split.tail != TailStrategy::RoundUp && split.tail != TailStrategy::PredicateLoads;
      refuse(scheduled.origins.nearest(func.name(), {"split", "tile", "vectorize", "unroll"}, leaf_name(split.inner)),
             fmt::format("{} slides along {}, so {} would {}", func.name(), edge.var,
                         shifts ? "shifting its tail inwards" : "rounding its tail up", harm),
             "leave the tail strategy out");
    };
    if (func.has_update_definition()) forbid("undo some of its updates");
    if (split.tail == TailStrategy::PredicateLoads) forbid("overwrite values that are still needed");
    if (producer) forbid(fmt::format("recompute values from a part of {} that is gone", producer->name()));
  }
}

}  // namespace

void check_sliding(const ir::Stmt& before, const ir::Stmt& after, const ScheduledGraph& scheduled) {
  const auto slides = [&](const ir::Function& func) { return !scheduled.graph.is_output(func) && may_slide(func); };
  if (std::ranges::none_of(scheduled.graph.funcs, slides)) return;
  const std::vector<Edge> needed = EdgeFinder::edges_in(before, scheduled.graph);
  const std::vector<Edge> computed = EdgeFinder::edges_in(after, scheduled.graph);
  for (std::size_t i = 0; i < needed.size(); ++i) {
    const Edge& edge = computed.at(i);
    if (ir::equal(edge.formula, needed[i].formula)) continue;
    for (const ir::Definition& branch : branches_of(edge.func->definition())) check_tails(scheduled, edge, branch);
    // Halide warms a window up by starting its loop early, even where no start is early enough.
    if (!edge.first || !needed[i].first) continue;
    if (edge.is_min ? *edge.first <= *needed[i].first : *edge.first >= *needed[i].first) continue;
    refuse(scheduled.origins.nearest(edge.func->name(), {"store_at", "store_root"}),
           fmt::format("a window of {} sliding along {} would never compute its first values", edge.func->name(),
                       edge.var),
           "store it where it is computed");
  }
}

}  // namespace weft
