#include "dsl/tools/explain/nest.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/apply/legality.h"
#include "dsl/kernel/lower/lower.h"
#include "dsl/kernel/tensor_core/placeholder.h"

namespace weft {
namespace {

constexpr const char* stage_mark = "weft_stage";

/// Wraps each update's values in a marker, since neither a Provide nor its loops tell which definition it came from.
void mark_updates(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    for (int i = 0; i < static_cast<int>(func.updates().size()); ++i) {
      for (ir::Definition branch : branches_of(func.update(i))) {
        for (Expr& value : branch.values()) {
          if (ir::is_undef(value)) continue;
          value = ir::Call::make(value.type(), stage_mark, {value, i + 1}, ir::Call::PureExtern);
        }
      }
    }
  }
}

/// Guards the Funcs that only an untaken side of a select reads, as the kernel does.
ir::Stmt skip_unused_stages(const ir::Stmt& stmt, const ScheduledGraph& scheduled) {
  try {
    const auto [outputs, env] = ir::deep_copy(scheduled.graph.outputs, ir::build_environment(scheduled.graph.outputs));
    auto funcs = env;
    for (auto& [name, func] : funcs) func.lock_loop_levels();
    return ir::skip_stages(stmt, outputs, ir::realization_order(outputs, funcs).second, funcs);
  } catch (const Halide::Error& error) {
    explain_halide_error(scheduled, message_of(error));
  }
}

std::string keyword_of(ir::ForType type) {
  switch (type) {
    case ir::ForType::Parallel: return "parallel";
    case ir::ForType::Vectorized: return "vectorized";
    case ir::ForType::Unrolled: return "unrolled";
    case ir::ForType::GPUBlock: return "gpu_block";
    case ir::ForType::GPUThread: return "gpu_thread";
    case ir::ForType::GPULane: return "gpu_lane";
    default: return "for";
  }
}

class LoopPrinter : public ir::IRVisitor {
 public:
  explicit LoopPrinter(const LoopNest& nest) : nest_(nest) {}

  std::vector<LoopLine> lines;

 private:
  using ir::IRVisitor::visit;

  void open(const std::string& keyword, const std::string& text, const std::string& func, const ir::Stmt& body) {
    lines.push_back({depth_, keyword, text + ":", func});
    const ir::ScopedValue<int> depth(depth_, depth_ + 1);
    if (body.defined()) body.accept(this);
  }

  std::string label(const std::string& func) const { return fmt::format("{}", fmt::join(nest_.members(func), ", ")); }

  void visit(const ir::LetStmt* let) override { let->body.accept(this); }

  void visit(const ir::For* loop) override {
    const LoopName name = *parse_loop_name(loop->name);
    if (const auto* kernel = tensor_core::kernel_storing(nest_.scheduled.matrix_kernels, name.func)) {
      open(kernel->fusion.settings.directives.front().name, fmt::format("{}", fmt::join(kernel->fusion.products, ", ")),
           name.func, {});
      for (const auto& sink : kernel->fusion.sinks) {
        lines.push_back({depth_ + 1, "", sink.func.name() + "(...) = ...", sink.func.name()});
      }
      return;
    }
    if (std::ranges::count(nest_.scheduled.windows, name.func, &window::Request::func) > 0) {
      open("gpu_window", name.func, name.func, {});
      for_each_node<ir::Provide>(loop->body, [&](const ir::Provide* provide) {
        lines.push_back({depth_ + 1, "", provide->name + "(...) = ...", provide->name});
      });
      return;
    }
    std::string text = spelling(name.var, *nest_.scheduled.graph.find(name.func));
    const auto min = ir::as_const_int(loop->min);
    if (const auto extent = ir::as_const_int(loop->extent)) {
      text += min ? fmt::format(" in [{}, {}]", *min, *min + *extent - 1) : fmt::format(", {} times", *extent);
    }
    open(keyword_of(loop->for_type), text, name.func, loop->body);
  }

  void visit(const ir::Realize* realize) override {
    const ir::Function& func = *nest_.scheduled.graph.find(realize->name);
    if (func.schedule().store_level() == func.schedule().compute_level()) return realize->body.accept(this);
    std::string text = func.name();
    for (int d = 0; d < func.dimensions(); ++d) {
      const auto fold = ir::as_const_int(realize->bounds[d].extent);
      if (fold) text += fmt::format(", folded to {} in {}", *fold, func.args()[d]);
    }
    open("store", text, func.name(), realize->body);
  }

  void visit(const ir::HoistedStorage* storage) override {
    open("allocate", storage->name, storage->name, storage->body);
  }

  void visit(const ir::ProducerConsumer* node) override {
    if (!node->is_producer) return node->body.accept(this);
    const ir::ScopedValue<std::string> producer(producer_, node->name);
    const ir::Function& func = *nest_.scheduled.graph.find(node->name);
    open("produce", label(node->name), node->name, node->body);
    if (!func.has_extern_definition()) return;
    lines.push_back({depth_ + 1, "", fmt::format("{} = {}(...)", node->name, func.extern_function_name()), node->name});
  }

  /// Only specializations are printed. They have an else branch, which a tail's guard lacks.
  void visit(const ir::IfThenElse* branch) override {
    if (!branch->else_case.defined()) return branch->then_case.accept(this);
    open("if", "specialized", producer_, branch->then_case);
    open("else", "", producer_, branch->else_case);
  }

  void visit(const ir::Provide* provide) override {
    const int stage = stage_of(provide);
    const std::string update = stage > 0 ? fmt::format("  // update({})", stage - 1) : "";
    lines.push_back({depth_, "", label(provide->name) + "(...) = ..." + update, provide->name});
  }

  const LoopNest& nest_;
  std::string producer_;
  int depth_ = 0;
};

}  // namespace

std::vector<std::string> LoopNest::members(const std::string& func) const {
  std::vector<std::string> names;
  for (const auto& [buffer, former] : former_names) {
    if (buffer.starts_with(func + ".")) names.push_back(former);
  }
  return names.empty() ? std::vector{func} : names;
}

LoopNest lower_nest(ScheduledGraph scheduled) {
  std::map<std::string, std::string> former_names = settle_work(scheduled);
  mark_updates(scheduled.graph);
  std::vector<Slide> slides;
  const ir::Stmt loops = lower_loop_nest(scheduled, &slides);
  check_loop_nest(scheduled, loops);
  const ir::Stmt stmt = ir::uniquify_variable_names(skip_unused_stages(loops, scheduled));
  return {std::move(scheduled), stmt, std::move(former_names), std::move(slides)};
}

bool is_stage_mark(const ir::Call* call) { return call && call->name == stage_mark; }

int stage_of(const ir::Provide* provide) {
  int stage = 0;
  for (const Expr& value : provide->values) {
    for_each_node<ir::Call>(value, [&](const ir::Call* call) {
      if (is_stage_mark(call)) stage = static_cast<int>(*ir::as_const_int(call->args[1]));
    });
  }
  return stage;
}

std::vector<LoopLine> loop_lines(const LoopNest& nest) {
  LoopPrinter printer(nest);
  nest.stmt.accept(&printer);
  return std::move(printer.lines);
}

}  // namespace weft
