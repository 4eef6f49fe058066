#include "dsl/tools/explain/warnings.h"

#include <fmt/format.h>
#include <weft/report.h>

#include <algorithm>
#include <ranges>

#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/tools/explain/access_patterns.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

// Work is counted in operations and stores.
constexpr double heavy_recompute = 2;        ///< Actual work over the algorithm's least.
constexpr double tiny_task = 4096;           ///< Handing a task to a thread takes about as long as this much work.
constexpr double many_tasks = 64;            ///< Fewer tasks than this cost little in total.
constexpr double worth_threads = 1 << 16;    ///< Less work than this ends before a sleeping thread wakes.
constexpr double notable_share = 0.25;       ///< A share of all the work that is worth a warning.
constexpr double minor_share = 0.02;         ///< A loop with less is not worth a warning.
constexpr std::int64_t cached_rows = 64;     ///< A loop that reads across no more rows finds them in the cache again.
constexpr double notable_storage_ratio = 4;  ///< Storage over what is computed into it at a time.

using Warnings = std::vector<Warning>;

const Origins& origins_of(const WarningContext& context) { return context.nest.scheduled.origins; }

LoopName name_of(const NestStatement* loop) { return *parse_loop_name(loop->as<ir::For>()->name); }

std::string var_of(const WarningContext& context, const NestStatement* loop) {
  return spelling(name_of(loop).var, *context.nest.scheduled.graph.find(name_of(loop).func));
}

/// The stage's name as a schedule writes it: `f` or `f.update(0)`.
std::string stage_name(const NestStatement* provide) {
  const int stage = stage_of(provide->as<ir::Provide>());
  return provide->as<ir::Provide>()->name + (stage > 0 ? fmt::format(".update({})", stage - 1) : "");
}

template <class Test>
double work_where(const WarningContext& context, const Test& test) {
  double work = 0;
  for (const auto& [provide, cost] : context.costs) work += test(provide) ? provide->runs * (cost.operations + 1) : 0;
  return work;
}

double total_work(const WarningContext& context) {
  return work_where(context, [](const NestStatement*) { return true; });
}

/// The name of the first Func with loops that reads this one, directly or through inlined ones.
std::string stored_consumer(const Explanation& explanation, const FuncCounts& func) {
  for (const FuncCounts& consumer : explanation.funcs) {
    if (std::ranges::count(consumer.reads, func.name) == 0) continue;
    return consumer.is_inlined ? stored_consumer(explanation, consumer) : consumer.name;
  }
  return func.name;
}

void check_recompute(const WarningContext& context, Warnings& warnings) {
  const Explanation& explanation = context.explanation;
  double least = 0;
  for (const auto& [func, ops] : context.least_ops) least += ops / explanation.output_points;
  const double actual = std::min(explanation.ops_per_output, explanation.ops_after_cse);
  if (actual <= heavy_recompute * least) return;
  const FuncCounts& worst = *std::ranges::max_element(
      explanation.funcs, {}, [&](const FuncCounts& func) { return func.ops - context.least_ops.at(func.name); });
  const std::string message = fmt::format(
      "heavy recompute: each point of {} is computed {:.4g} times, and an output point takes {:.4g} "
      "operations where {:.4g} would do",
      worst.name, worst.redundancy, explanation.ops_per_output, least);
  const std::string consumer = stored_consumer(explanation, worst);
  warnings.push_back(make_warning(
      "recompute", worst.name, origins_of(context).nearest(worst.is_inlined ? consumer : worst.name, {"compute_at"}),
      message,
      worst.is_inlined
          ? fmt::format("give it storage, as in {}.compute_root(), or compute it at a tile of {}", worst.name, consumer)
      : worst.is_output || worst.computed_at == "root"
          ? "split or vectorise it by a factor that is no larger than its extent"
          : fmt::format("compute it at a loop outside {}, make the tiles larger, or add store_at so that it slides",
                        worst.computed_at)));
}

void check_strides(const WarningContext& context, Warnings& warnings) {
  const double total = total_work(context);
  for (const StridedAccess& access : strided_accesses(context.nest, context.executions, context.arguments)) {
    const std::string& func = access.provide->as<ir::Provide>()->name;
    const ir::ForType type = access.loop->as<ir::For>()->for_type;
    const bool tiled = type == ir::ForType::Serial && !access.is_store && access.loop->extents[0] <= cached_rows;
    if (tiled || work_where(context, [&](const NestStatement* p) { return p == access.provide; }) < minor_share * total)
      continue;

    const std::string var = var_of(context, access.loop);
    const bool on_gpu = is_gpu_loop(type);
    const bool is_vector = type == ir::ForType::Vectorized;
    std::string hint = fmt::format("change the layout of {} with reorder_storage, or tile the loops", access.buffer);
    if (access.dense_loop) {
      const std::string dense = var_of(context, access.dense_loop);
      hint = on_gpu      ? fmt::format("make {} the first dimension of the threads", dense)
             : is_vector ? fmt::format("vectorise along {}, and make it the innermost loop", dense)
                         : fmt::format("make {} the innermost loop, as in {}.reorder({}, {})", dense,
                                       stage_name(access.provide), dense, var);
      if (!access.is_store) hint += fmt::format("; or tile the loops, or copy {} with in()", access.buffer);
    }
    const std::set<std::string> causes = on_gpu      ? std::set<std::string>{"gpu_tile", "gpu_threads", "gpu"}
                                         : is_vector ? std::set<std::string>{"vectorize"}
                                                     : std::set<std::string>{"reorder", "tile", "reorder_storage"};
    const Origins& origins = origins_of(context);
    const Origins::Origin* layout = origins.find(access.buffer, {"reorder_storage"});
    const Span span = layout ? layout->span : origins.nearest(func, causes, name_of(access.loop).var);
    warnings.push_back(make_warning("strided", func, span,
                                    fmt::format("strided innermost loop: each step of {} in {} {} {} {} further on",
                                                var, stage_name(access.provide), access.is_store ? "writes" : "reads",
                                                access.buffer, format_bytes(access.stride_bytes)),
                                    hint));
  }
}

void check_task_sizes(const WarningContext& context, Warnings& warnings) {
  for (const NestStatement* loop : context.executions.running<ir::For>()) {
    if (loop->as<ir::For>()->for_type != ir::ForType::Parallel || loop->runs < many_tasks) continue;
    const double work = work_where(context, [&](const NestStatement* provide) { return loop->contains(*provide); });
    // A small Func's few tasks do no harm beside the rest of the pipeline.
    if (work >= tiny_task * loop->runs || tiny_task * loop->runs < notable_share * total_work(context)) continue;
    const LoopName name = name_of(loop);
    const std::string var = var_of(context, loop);
    const double group = std::exp2(std::ceil(std::log2(4 * tiny_task * loop->runs / std::max(work, 1.0))));
    warnings.push_back(make_warning(
        "tiny_tasks", name.func, origins_of(context).nearest(name.func, {"parallel"}, name.var),
        fmt::format("tiny parallel tasks: {} of {} makes {:.0f} tasks of about {:.0f} operations each", var, name.func,
                    loop->runs, work / loop->runs),
        group < static_cast<double>(loop->extents[0])
            ? fmt::format("group the iterations, as in parallel({}, {:.0f}), or make an outer loop parallel", var,
                          group)
            : "make an outer loop parallel in its place"));
  }
}

void check_parallelism(const WarningContext& context, Warnings& warnings) {
  const bool gpu = context.nest.scheduled.target.api() != Target::Api::cpu;
  const double total = total_work(context);
  if ((!gpu && context.machine.threads == 1) || total < worth_threads) return;
  // The remedy lies with the outermost loop, whichever Func does the work inside it.
  std::map<int, double> serial;
  double all_serial = 0;
  for (const auto& [provide, cost] : context.costs) {
    if (provide->parallel_loop() || provide->loops().empty()) continue;
    const double work = provide->runs * (cost.operations + 1);
    serial[provide->loops().back()->position] += work;
    all_serial += work;
  }
  if (all_serial < notable_share * total) return;
  const NestStatement* outermost =
      &context.executions
           .statements[std::ranges::max_element(serial, {}, [](const auto& entry) { return entry.second; })->first];
  const LoopName name = name_of(outermost);
  const NestStatement* candidate = outermost;
  for (const NestStatement* loop : context.executions.running<ir::For>()) {
    const bool own = outermost->contains(*loop) && name_of(loop).func == name.func;
    if (own && candidate->extents[0] < 8 && loop->extents > candidate->extents) candidate = loop;
  }
  const bool slides = std::ranges::any_of(context.nest.slides, [&](const Slide& slide) {
    return slide.loop.func == name.func && slide.loop.var == name_of(candidate).var;
  });
  const std::string stage = name.func + (name.stage > 0 ? fmt::format(".update({})", name.stage - 1) : "");
  const std::string var = var_of(context, candidate);
  const std::vector<ir::Dim>& dims =
      stages_of(*context.nest.scheduled.graph.find(name.func))[name.stage].schedule().dims();
  const bool reduces = std::ranges::any_of(
      dims, [&](const ir::Dim& dim) { return dim.is_rvar() && leaf_name(dim.var) == name_of(candidate).var; });
  warnings.push_back(make_warning(
      "serial", name.func, origins_of(context).nearest(name.func, {"parallel", "compute_root"}),
      fmt::format("no parallelism: {:.0f}% of the work runs on one thread, most of it in the loops of {}",
                  100 * all_serial / total, stage),
      reduces  ? fmt::format(
                     "{} is a reduction: reorder a pure Var outside it, or use rfactor, and run that in parallel", var)
      : gpu    ? fmt::format("spread it over the GPU with {}.gpu_tile(...)", stage)
      : slides ? fmt::format("split {} into parallel strips, and store the sliding Funcs at each strip", var)
               : fmt::format("add {}.parallel({})", stage, var)));
}

/// A Func that is stored outside the loop at which it is computed.
struct SlidingWindow {
  std::string func;
  const NestStatement* realize = nullptr;
  const NestStatement* loop = nullptr;  ///< The innermost loop between the two levels that has several iterations.
  double productions = 0;
  double points = 0;  ///< The points that its first stage computes.
};

std::vector<SlidingWindow> windows_of(const ExecutionCounts& executions) {
  std::vector<SlidingWindow> windows;
  for (const NestStatement* realize : executions.running<ir::Realize>()) {
    SlidingWindow window{realize->as<ir::Realize>()->name, realize};
    int first_stage = -1;
    for (int position = realize->position; position <= realize->last; ++position) {
      const NestStatement& statement = executions.statements[position];
      if (statement.runs == 0) continue;
      if (const auto* provide = statement.as<ir::Provide>(); provide && provide->name == window.func) {
        if (first_stage < 0) first_stage = stage_of(provide);
        if (stage_of(provide) == first_stage) window.points += statement.runs;
      }
      if (const auto* node = statement.as<ir::ProducerConsumer>(); !node || node->name != window.func) continue;
      window.productions += statement.runs;
      for (const NestStatement* loop : statement.loops()) {
        if (!window.loop && realize->contains(*loop) && loop->extents[0] > 1) window.loop = loop;
      }
    }
    if (window.loop && window.points > 0) windows.push_back(window);
  }
  return windows;
}

void check_sliding(const WarningContext& context, const SlidingWindow& window, Warnings& warnings) {
  const LoopName loop = name_of(window.loop);
  bool slid = false;
  for (const Slide& slide : context.nest.slides) {
    if (slide.func == window.func && slide.loop.func == loop.func && slide.loop.var == loop.var) return;
    slid |= slide.func == window.func;
  }
  // If the Func slides along some other loop, a small excess comes only from vector tails.
  const double excess = window.points / std::max(window.realize->unfolded_points, 1.0);
  if (excess <= (slid ? 1.5 : 1.01)) return;
  const std::string var = var_of(context, window.loop);
  warnings.push_back(make_warning(
      "no_slide", window.func, origins_of(context).nearest(window.func, {"store_at", "store_root"}),
      fmt::format("the window of {} did not slide along {} of {}, so each stored point is computed {:.3g} times",
                  window.func, var, loop.func, excess),
      fmt::format("a window slides along one serial loop for each dimension, which must step steadily along it alone: "
                  "do not fuse {0}, and store {1} just outside {0}",
                  var, window.func)));
}

void check_folding(const WarningContext& context, const SlidingWindow& window, Warnings& warnings) {
  const std::vector<Halide::Range>& bounds = window.realize->as<ir::Realize>()->bounds;
  double stored = 1;
  for (std::size_t d = 0; d < bounds.size(); ++d) {
    if (ir::as_const_int(bounds[d].extent) > 1) return;
    stored *= static_cast<double>(window.realize->extents[d]);
  }
  const double at_a_time = window.points / window.productions;
  const Storage& storage = context.explanation.func(window.func).storage;
  if (stored < notable_storage_ratio * at_a_time || storage.bytes <= context.machine.l1_bytes / 8) return;
  warnings.push_back(make_warning(
      "no_fold", window.func, origins_of(context).nearest(window.func, {"store_at", "store_root"}),
      fmt::format("the storage of {} did not fold: it holds {} ({:.0f} points), and {:.0f} are computed at a time",
                  window.func, format_bytes(storage.bytes), stored, std::ceil(at_a_time)),
      fmt::format("store it nearer to {}, or name the dimension and the window with fold_storage; Halide folds by "
                  "itself only a window of constant size that moves one way, in a dimension that is not vectorised",
                  context.explanation.func(window.func).computed_at)));
}

}  // namespace

std::vector<Warning> find_warnings(const WarningContext& context) {
  Warnings warnings;
  check_recompute(context, warnings);
  check_strides(context, warnings);
  check_task_sizes(context, warnings);
  check_parallelism(context, warnings);
  for (const SlidingWindow& window : windows_of(context.executions)) {
    check_sliding(context, window, warnings);
    check_folding(context, window, warnings);
  }
  return warnings;
}

Warning make_warning(const std::string& kind, const std::string& func, const Span& span, const std::string& message,
                     const std::string& hint) {
  return {kind, func, message, hint, to_string(span), render_diagnostic(span, "warning", message, hint)};
}

Warning warn_of_guarded(const LoopNest& fast, const FailedCheck& failure, const Explanation& explanation) {
  const std::string message = "the slow guarded code runs at this size: " + failure.message;
  const Origins& origins = fast.scheduled.origins;
  const std::string& output = explanation.main_output().name;
  if (failure.code == halide_error_code_buffer_extents_too_large) {
    return make_warning("guarded", output, origins.nearest(output), message,
                        "run the work in parts of under 2^31 elements");
  }
  if (failure.code == halide_error_code_device_run_failed) {
    return make_warning("guarded", output, origins.nearest(output, {"gpu_tile", "gpu_blocks", "gpu"}), message,
                        "give the longest loop to the grid's first dimension, or use a taller tile");
  }

  // Blame the split whose factor is largest relative to the Func's extent, or to its stored extent if it has storage. A
  // split that is too large for an output takes priority.
  Warning worst = make_warning("guarded", output, origins.nearest(output), message, "use smaller tiles and vectors");
  std::pair worst_rank(false, 0.0);
  for (const ir::Function& func : fast.scheduled.graph.funcs) {
    const auto counts = std::ranges::find(explanation.funcs, func.name(), &FuncCounts::name);
    if (counts == explanation.funcs.end() || !func.has_pure_definition()) continue;
    for (const ir::Definition& branch : branches_of(func.definition())) {
      for (const ir::Split& split : branch.schedule().splits()) {
        const auto factor = split.factor.defined() ? ir::as_const_int(split.factor) : std::nullopt;
        const auto var = std::ranges::find(func.args(), split.old_var.substr(0, split.old_var.find('.')));
        if (!factor || split.tail != Halide::TailStrategy::ShiftInwards || var == func.args().end()) continue;
        const std::size_t d = var - func.args().begin();
        const std::int64_t extent =
            counts->storage.extents.empty() ? counts->region[d].extent : counts->storage.extents[d];
        const double ratio = static_cast<double>(*factor) / static_cast<double>(std::max<std::int64_t>(extent, 1));
        const auto made_it = std::ranges::find_if(origins.all(), [&](const Origins::Origin& origin) {
          return origin.func == func.name() && std::ranges::count(origin.loops, leaf_name(split.inner)) > 0;
        });
        const std::pair rank(counts->is_output && ratio > 1, ratio);
        if (rank <= worst_rank || made_it == origins.all().end()) continue;
        worst_rank = rank;
        worst = make_warning("guarded", func.name(), made_it->span, message,
                             fmt::format("{} is split by {} in {}, where its extent is {}: use a smaller factor, give "
                                         "this split GuardWithIf, or specialize for small sizes",
                                         func.name(), *factor, *var, extent));
      }
    }
  }
  return worst;
}

}  // namespace weft
