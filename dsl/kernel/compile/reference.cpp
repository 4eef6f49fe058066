#include "dsl/kernel/compile/reference.h"

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/unbounded_funcs.h"
#include "dsl/kernel/schedule/term.h"
#include "dsl/kernel/schedule/writer.h"

namespace weft {
namespace {

std::string spelt(const std::string& name) { return to_string(name_term(name)); }

/// Small tiles of the first two pure Vars, with any reduction around a tile so that its data stays in the cache.
Chain loop_directives(const ir::Function& func, const ir::Definition& stage) {
  std::vector<std::string> pure;
  std::vector<std::string> reduction;
  for (const ir::Dim& loop : stage.schedule().dims()) {
    if (loop.for_type == ir::ForType::Extern) return {};
    if (loop.var != Halide::Var::outermost().name())
      (loop.is_rvar() ? reduction : pure).push_back(spelt(spelling(loop.var, func)));
  }
  if (pure.size() < 2) return {};
  if (reduction.empty()) {
    return Chain().add("vectorize", pure[0], 8, "GuardWithIf").add("parallel", pure[1], 8, "GuardWithIf");
  }
  return Chain()
      .add("tile", pure[0], pure[1], "_column", "_row", 128, 16, "GuardWithIf")
      .add("reorder", "_column", "_row", reduction, pure[0], pure[1])
      .add("vectorize", "_column", 16, "GuardWithIf")
      .add("parallel", pure[1]);
}

/// Follows integers back through arithmetic, indices and Funcs, but not through comparisons.
class ConversionFinder : public ir::IRGraphVisitor {
 public:
  bool found = false;

  void search(const ir::Function& func, int element) {
    if (!searched_.emplace(func.name(), element).second) return;
    for (const ir::Definition& stage : stages_of(func)) {
      for (const Expr& index : stage.args()) include(index);
      include(stage.values()[element]);
    }
  }

 private:
  using ir::IRGraphVisitor::include;
  using ir::IRGraphVisitor::visit;

  void include(const Expr& expr) override {
    if (!expr.type().is_float() && !expr.type().is_bool()) ir::IRGraphVisitor::include(expr);
  }

  void visit(const ir::Cast* cast) override {
    found |= cast->value.type().is_float();
    include(cast->value);
  }

  void visit(const ir::Call* call) override {
    found |= std::ranges::any_of(call->args, [](const Expr& arg) { return arg.type().is_float(); });
    if (call->func.defined()) search(ir::Function(call->func), call->value_index);
    ir::IRGraphVisitor::visit(call);
  }

  std::set<std::pair<std::string, int>> searched_;
};

}  // namespace

double epsilon_of_output(const Algorithm& algorithm, const std::string& output, double epsilon) {
  for (const ir::Function& func : algorithm.state().graph.outputs) {
    for (int element = 0; element < func.outputs(); ++element) {
      const Halide::Parameter& buffer = func.output_buffers()[element];
      if (buffer.name() != output || buffer.type().is_float() || buffer.type().is_bool()) continue;
      ConversionFinder finder;
      finder.search(func, element);
      return finder.found ? epsilon : 0;
    }
  }
  return epsilon;
}

Schedule reference_schedule(const Algorithm& algorithm) {
  const FuncGraph& graph = algorithm.state().graph;
  const std::set<std::string> unbounded = unbounded_funcs(graph);
  ScheduleWriter out;
  for (const ir::Function& func : graph.funcs) {
    if (input_read_by(func) || (unbounded.contains(func.name()) && !graph.is_output(func))) continue;
    out.on(spelt(func.name())).add("compute_root").add(loop_directives(func, func.definition()));
    for (int i = 0; i < std::ssize(func.updates()); ++i) {
      out.on(update_of(spelt(func.name()), i)).add(loop_directives(func, func.updates()[i]));
    }
  }
  return ScheduleFile::parse(out.text(), "<reference>").evaluate();
}

Kernel compile_reference(const Algorithm& algorithm) { return compile(algorithm, reference_schedule(algorithm)); }

}  // namespace weft
