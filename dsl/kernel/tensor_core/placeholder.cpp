#include "dsl/kernel/tensor_core/placeholder.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "dsl/kernel/algorithm/schedule_lines.h"
#include "dsl/kernel/tensor_core/match/attention.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

using Kind = FusedProduct::Sink::Kind;

/// The call that marks a placeholder. Its arguments are the sink's name, the first and last index of each dimension,
/// and the values that must stay alive. It is impure, so Halide neither moves nor drops it.
constexpr const char* marker = "on_tensor_cores";
constexpr const char* unknown_accumulator = "sum_on_tensor_cores";

/// Halide is given a value of which it knows only the range, so that it infers the bounds of any index.
Expr anywhere_in(const Expr& min, const Expr& extent) {
  const Expr unknown = ir::Call::make(Halide::Int(32), unknown_accumulator, {}, ir::Call::Extern);
  return Halide::clamp(unknown, min, min + Halide::max(extent - 1, 0));
}

/// Every read that the kernel makes, in the sinks' variables.
std::vector<Expr> reads_of(const FusedProduct& fusion) {
  std::vector<Expr> reads;
  Rewriter collect([&](const Expr& expr) {
    if (as_load(expr)) reads.push_back(expr);
    return Expr();
  });
  Point along_depth;
  for (int level = 0; level < fusion.region.levels(axis::depth); ++level) {
    const int variable = axis::variable(axis::depth, level);
    along_depth[variable] = anywhere_in(fusion.region.min[variable], fusion.region.extent[variable]);
  }
  const std::optional<Softmax>& softmax = fusion.softmax;
  for (std::size_t i = 0; i < fusion.operands.size(); ++i) {
    Point point = along_depth;
    if (softmax && i > 0) point[axis::first_batch] = axis_variable(axis::first_batch) / softmax->group;
    if (softmax && i < 2) point[axis::column] = anywhere_in(softmax->first, softmax->size);
    collect.mutate(at_point(fusion.operands[i].value(), point));
    collect.mutate(at_point(fusion.operands[i].exists(), point));
  }
  for (const std::vector<Expr>& scales : fusion.block_scales) {
    for (const Expr& scale : scales) collect.mutate(at_point(scale, along_depth));
  }
  FusedProduct(fusion).rewrite_epilogue([&](const Expr& expr) { return collect.mutate(expr); });
  if (softmax) {
    collect.mutate(at_point(softmax->score, along_depth));
    collect.mutate(at_point(softmax->visible, along_depth));
  }
  return reads;
}

/// An expression in a sink's own Vars.
Expr in_vars_of(const FusedProduct& fusion, const FusedProduct::Sink& sink, Expr expr) {
  Point point;
  for (int variable = 0; variable < axis::variables; ++variable) {
    if (!fusion.region.is_open(variable))
      point[variable] = anywhere_in(fusion.region.min[variable], fusion.region.extent[variable]);
  }
  for (int d = 0; d < sink.func.dimensions(); ++d) {
    if (sink.variables[d] >= 0) point[sink.variables[d]] = Halide::Var(sink.func.args()[d]);
  }
  if (const auto& split = fusion.split) {
    const Expr whole =
        split->range.min.defined() ? anywhere_in(split->range.min, split->range.extent) : point[split->inner];
    expr = replaced(split->whole(), whole, expr);
    point[split->inner] = whole % split->size;
    point[split->outer] = whole / split->size;
  }
  return at_point(expr, point);
}

void redefine(const FusedProduct& fusion, const FusedProduct::Sink& sink, const std::vector<Expr>& reads) {
  ir::Function func = sink.func;
  std::vector<Expr> head = {func.name()};
  for (int d = 0; d < func.dimensions(); ++d) {
    // Lowering puts the stage's name before these, which makes them the bounds that it infers.
    for (const char* end : {".min", ".max"})
      head.push_back(sink.variables[d] < 0 ? Expr(0) : ir::Variable::make(Halide::Int(32), func.args()[d] + end));
  }
  Replacer forget_accumulators([&](const Expr& expr) {
    const auto* bits = expr.as<ir::Reinterpret>();
    return as_accumulator(bits ? bits->value : expr)
               ? ir::Call::make(expr.type(), unknown_accumulator, {}, ir::Call::Extern)
               : Expr();
  });
  for (int i = 0; i < func.outputs(); ++i) {
    // The final cast stays outermost, where `rounding_epsilon` looks for it.
    const auto* cast = sink.values[i].as<ir::Cast>();
    const Expr& value = cast ? cast->value : sink.values[i];
    std::vector<Expr> args = head;
    args.push_back(value);
    // The other sinks read what attention reads along a head.
    std::ranges::copy_if(reads, std::back_inserter(args), [&](const Expr& read) {
      return !fusion.softmax || sink.kind == Kind::points || !moves_along(read, axis::column);
    });
    const Expr call = in_vars_of(
        fusion, sink, forget_accumulators.mutate(ir::Call::make(value.type(), marker, args, ir::Call::Extern)));
    (sink.kind == Kind::scattered ? func.update(0) : func.definition()).values()[i] =
        ir::common_subexpression_elimination(Halide::cast(func.output_types()[i], call));
  }
  if (sink.kind != Kind::scattered) updates_of(func).clear();
}

/// What a scatter starts from is an ordinary GPU stage, with plain loops unless the schedule gives it others.
void schedule_start(const ir::Function& sink) {
  Halide::Func func(sink);
  const std::vector<Halide::Var> vars = func.args();
  const Halide::Var block("start_block"), thread("start_thread");
  for (std::size_t d = 1; d < vars.size(); ++d) func.fuse(vars[0], vars[d], vars[0]);
  func.gpu_tile(vars[0], block, thread, 256, Halide::TailStrategy::GuardWithIf);
}

/// The sinks share one loop, so that all their buffers are allocated when the kernel is launched.
void schedule_sinks(const FusedProduct& fusion, const Requests& requests) {
  const Halide::Var outermost = Halide::Var::outermost(), block("tensor_core_block"), thread("tensor_core_thread");
  const ir::Function& last = fusion.sinks.back().func;
  for (const FusedProduct::Sink& sink : fusion.sinks) {
    Halide::Func func(sink.func);
    func.compute_root();
    if (sink.kind == Kind::scattered && !requests.own_loops.contains(func.name())) schedule_start(sink.func);
    Halide::Stage stage = sink.kind == Kind::scattered ? func.update() : Halide::Stage(func);
    stage.split(outermost, outermost, thread, 1).split(outermost, outermost, block, 1);
    stage.gpu_blocks(block).gpu_threads(thread).never_partition_all();
    if (!sink.func.same_as(last)) func.compute_with(Halide::LoopLevel(last.name(), thread.name(), false, 0, true));
    func.function().lock_loop_levels();
  }
}

void check_reads_are_stored(const FusedProduct& fusion) {
  // The marker is in the last stage. A scatter's first is an ordinary one.
  for_each_node<ir::Call>(stages_of(fusion.sinks.front().func).back().values()[0], [&](const ir::Call* call) {
    if (call->call_type != ir::Call::Halide) return;
    const ir::Function source(call->func);
    if (source.schedule().compute_level().is_root()) return;
    refuse(fusion.settings.span(),
           fmt::format("the kernel of {} reads {}, which is not computed before it", fusion.products[0], source.name()),
           fmt::format("add `{}`, or put it on tensor cores if it is a product", gpu_lines(source)));
  });
}

/// Finds the region's bounds in each marker, and substitutes the enclosing lets into them.
struct MarkerFinder : ir::IRVisitor {
  const MatrixKernels* kernels = nullptr;
  std::vector<std::pair<std::string, Expr>> lets;
  std::map<std::string, Halide::Region> boxes;

  using ir::IRVisitor::visit;
  template <class Let>
  void visit_let(const Let* let) {
    let->value.accept(this);
    lets.emplace_back(let->name, let->value);
    let->body.accept(this);
    lets.pop_back();
  }
  void visit(const ir::Let* let) override { visit_let(let); }
  void visit(const ir::LetStmt* let) override { visit_let(let); }
  void visit(const ir::Call* call) override {
    if (call->name != marker) return ir::IRVisitor::visit(call);
    const std::string& sink = call->args[0].as<ir::StringImm>()->value;
    const int dimensions = kernel_storing(*kernels, sink)->fusion.sink_named(sink).func.dimensions();
    std::vector<Expr> ends(call->args.begin() + 1, call->args.begin() + 1 + 2 * dimensions);
    for (const auto& [name, value] : std::views::reverse(lets)) {
      for (Expr& end : ends) end = ir::graph_substitute(name, value, end);
    }
    Halide::Region& box = boxes[sink] = {};
    for (int d = 0; d < dimensions; ++d) box.emplace_back(ends[2 * d], ends[2 * d + 1] - ends[2 * d] + 1);
  }
};

}  // namespace

MatrixKernels insert_placeholders(FuncGraph& graph, Requests requests, const Target& target) {
  MatrixKernels kernels;
  // Producers come first, so that what one kernel stores can be another's operand.
  const std::vector<ir::Function> funcs = graph.funcs;
  for (const ir::Function& func : funcs) {
    if (!requests.settings.contains(func.name()) || !graph.find(func.name())) continue;
    const auto match = requests.settings.at(func.name()).is_attention() ? fuse_attention : fuse_product;
    const FusedProduct& fusion =
        kernels.emplace_back(std::make_shared<MatrixKernel>(match(func, graph, requests), target))->fusion;
    const std::vector<Expr> reads = reads_of(fusion);
    for (const FusedProduct::Sink& sink : fusion.sinks) redefine(fusion, sink, reads);
    schedule_sinks(fusion, requests);
    for (const FusedProduct::Sink& sink : fusion.sinks) requests.own_loops.insert(sink.func.name());
    graph.funcs = reachable_funcs(graph.outputs);
  }
  for (const auto& kernel : kernels) check_reads_are_stored(kernel->fusion);
  return kernels;
}

const MatrixKernel* kernel_storing(const MatrixKernels& kernels, const std::string& func) {
  const auto found = std::ranges::find_if(kernels, [&](const auto& kernel) {
    return std::ranges::any_of(kernel->fusion.sinks,
                               [&](const FusedProduct::Sink& sink) { return sink.func.name() == func; });
  });
  return found == kernels.end() ? nullptr : found->get();
}

bool is_placeholder(const ir::Call& call) { return call.name == marker || call.name == unknown_accumulator; }

std::map<std::string, Halide::Region> placeholders_in(const ir::Stmt& loop, const MatrixKernels& kernels) {
  MarkerFinder finder;
  finder.kernels = &kernels;
  loop.accept(&finder);
  return finder.boxes;
}

}  // namespace weft::tensor_core
