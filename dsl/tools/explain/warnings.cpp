#include "dsl/tools/explain/warnings.h"

#include <fmt/format.h>
#include <weft/report.h>

#include <algorithm>
#include <ranges>

#include "dsl/kernel/algorithm/schedule_lines.h"
#include "dsl/tools/explain/remedies.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

// Work is counted in operations and stores.
constexpr double heavy_recompute = 2;        ///< Actual work over the algorithm's least.
constexpr double many_tasks = 64;            ///< Fewer tasks than this cost little in total.
constexpr double worth_threads = 1 << 16;    ///< Less work than this ends before a sleeping thread wakes.
constexpr double notable_share = 0.25;       ///< A share of all the work that is worth a warning.
constexpr double minor_share = 0.02;         ///< A loop with less is not worth a warning.
constexpr std::int64_t cached_rows = 64;     ///< A loop that reads across no more rows finds them in the cache again.
constexpr double notable_storage_ratio = 4;  ///< Storage over what is computed into it at a time.

using Findings = std::vector<Finding>;

const Origins& origins_of(const WarningContext& context) { return context.nest.scheduled.origins; }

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

void check_recompute(const WarningContext& context, Findings& findings) {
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
  const std::string placed = worst.is_inlined ? stored_consumer(explanation, worst) : worst.name;
  findings.push_back({"recompute", worst.name, origins_of(context).nearest(placed, {"compute_at"}), message,
                      advise_on_recompute(context, worst)});
}

void check_strides(const WarningContext& context, Findings& findings) {
  const double total = total_work(context);
  for (const StridedAccess& access : strided_accesses(context.nest, context.executions, context.arguments)) {
    const std::string& func = access.provide->as<ir::Provide>()->name;
    const ir::ForType type = access.loop->as<ir::For>()->for_type;
    const bool tiled = type == ir::ForType::Serial && !access.is_store && access.loop->extents[0] <= cached_rows;
    if (tiled || work_where(context, [&](const NestStatement* p) { return p == access.provide; }) < minor_share * total)
      continue;

    const NamedLoop loop(context.nest, access.loop);
    const bool on_gpu = is_gpu_loop(type);
    const bool is_vector = type == ir::ForType::Vectorized;
    const std::set<std::string> causes = on_gpu      ? std::set<std::string>{"gpu_tile", "gpu_threads", "gpu"}
                                         : is_vector ? std::set<std::string>{"vectorize"}
                                                     : std::set<std::string>{"reorder", "tile", "reorder_storage"};
    const Origins& origins = origins_of(context);
    const Origins::Origin* layout = origins.find(access.buffer, {"reorder_storage"});
    const Span span = layout ? layout->span : origins.nearest(func, causes, loop.name.var);
    const std::string stage = stage_text(func, stage_of(access.provide->as<ir::Provide>()));
    findings.push_back(
        {"strided", func, span,
         fmt::format("strided innermost loop: each step of {} in {} {} {} {} further on", loop.var, stage,
                     access.is_store ? "writes" : "reads", access.buffer, format_bytes(access.stride_bytes)),
         advise_on_stride(context, access), "strides of " + stage});
  }
}

void check_task_sizes(const WarningContext& context, Findings& findings) {
  for (const NestStatement* loop : context.executions.running<ir::For>()) {
    if (loop->as<ir::For>()->for_type != ir::ForType::Parallel || loop->runs < many_tasks) continue;
    const double work = work_where(context, [&](const NestStatement* provide) { return loop->contains(*provide); });
    // A small Func's few tasks do no harm beside the rest of the pipeline.
    if (work >= tiny_task * loop->runs || tiny_task * loop->runs < notable_share * total_work(context)) continue;
    const NamedLoop named(context.nest, loop);
    const std::string& func = named.name.func;
    findings.push_back({"tiny_tasks", func, origins_of(context).nearest(func, {"parallel"}, named.name.var),
                        fmt::format("tiny parallel tasks: {} of {} makes {:.0f} tasks of about {:.0f} operations each",
                                    named.var, func, loop->runs, work / loop->runs),
                        advise_on_tiny_tasks(context, loop, work), "tasks of " + named.stage});
  }
}

void check_parallelism(const WarningContext& context, Findings& findings) {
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
  const auto [position, work] = *std::ranges::max_element(serial, {}, [](const auto& entry) { return entry.second; });
  const NestStatement& outermost = context.executions.statements[position];
  const NestStatement* busiest = nullptr;
  for (const NestStatement* provide : context.executions.running<ir::Provide>()) {
    if (!outermost.contains(*provide) || provide->parallel_loop()) continue;
    if (!busiest || provide->runs >= busiest->runs) busiest = provide;
  }
  const NamedLoop loop(context.nest, &outermost);
  findings.push_back(
      {"serial", loop.name.func, origins_of(context).nearest(loop.name.func, {"parallel", "compute_root"}),
       fmt::format("no parallelism: {:.0f}% of the work runs on one thread, most of it in the loops of {}",
                   100 * all_serial / total, loop.stage),
       advise_on_serial(context, busiest, work), "tasks of " + loop.stage});
}

void check_sliding(const WarningContext& context, const SlidingWindow& window, Findings& findings) {
  const NamedLoop loop(context.nest, window.loop);
  bool slid = false;
  for (const Slide& slide : context.nest.slides) {
    if (slide.func == window.func && slide.loop.func == loop.name.func && slide.loop.var == loop.name.var) return;
    slid |= slide.func == window.func;
  }
  // Steps that ask for different points have nothing to slide, as when their consumer slides and each needs one new
  // row. If the Func slides along some other loop, a small excess comes only from that window's start.
  const double excess = window.needed_points / std::max(window.realize->region_points, 1.0);
  if (excess <= (slid ? 1.5 : 1.1)) return;
  findings.push_back(
      {"no_slide", window.func, origins_of(context).nearest(window.func, {"store_at", "store_root"}),
       fmt::format("the window of {} did not slide along {} of {}, so each stored point is computed {:.3g} times",
                   window.func, loop.var, loop.name.func, excess),
       advise_on_sliding(context, window)});
}

void check_folding(const WarningContext& context, const SlidingWindow& window, Findings& findings) {
  const std::vector<Halide::Range>& bounds = window.realize->as<ir::Realize>()->bounds;
  double stored = 1;
  for (std::size_t d = 0; d < bounds.size(); ++d) {
    if (ir::as_const_int(bounds[d].extent) > 1) return;
    stored *= static_cast<double>(window.realize->extents[d]);
  }
  const double at_a_time = window.points / window.productions;
  const Storage& storage = context.explanation.func(window.func).storage;
  if (stored < notable_storage_ratio * at_a_time || storage.bytes <= context.machine.l1_bytes / 8) return;
  findings.push_back(
      {"no_fold", window.func, origins_of(context).nearest(window.func, {"store_at", "store_root"}),
       fmt::format("the storage of {} did not fold: it holds {} ({:.0f} points), and {:.0f} are computed at a time",
                   window.func, format_bytes(storage.bytes), stored, std::ceil(at_a_time)),
       advise_on_folding(context, window)});
}

}  // namespace

std::vector<Finding> find_slow_choices(const WarningContext& context) {
  Findings findings;
  check_recompute(context, findings);
  check_strides(context, findings);
  check_task_sizes(context, findings);
  check_parallelism(context, findings);
  for (const SlidingWindow& window : windows_of(context.executions)) {
    check_sliding(context, window, findings);
    check_folding(context, window, findings);
  }
  return findings;
}

Warning make_warning(const Finding& finding, const Remedy* remedy) {
  const std::string hint =
      remedy ? fmt::format("{}: add `{}`", remedy->words, remedy->lines) : finding.advice.otherwise;
  return {finding.kind,
          finding.func,
          finding.message,
          hint,
          remedy ? remedy->lines : "",
          to_string(finding.span),
          render_diagnostic(finding.span, "warning", finding.message, hint)};
}

Finding warn_of_guarded(const LoopNest& fast, const FailedCheck& failure, const Explanation& explanation) {
  const std::string message = "the slow guarded code runs at this size: " + failure.message;
  const auto finding = [&](const std::string& func, const Span& span, const std::string& hint) {
    return Finding{"guarded", func, span, message, {{}, hint}, "guarded"};
  };
  const Origins& origins = fast.scheduled.origins;
  const std::string& output = explanation.main_output().name;
  if (failure.code == halide_error_code_buffer_extents_too_large) {
    return finding(output, origins.nearest(output), "run the work in parts of under 2^31 elements");
  }
  if (failure.code == halide_error_code_device_run_failed) {
    return finding(output, origins.nearest(output, {"gpu_tile", "gpu_blocks", "gpu"}),
                   "give the longest loop to the grid's first dimension, or use a taller tile");
  }

  // Blame the split whose factor is largest relative to the Func's extent, or to its stored extent if it has storage. A
  // split that is too large for an output takes priority.
  Finding worst = finding(output, origins.nearest(output), "use smaller tiles and vectors");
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
        worst = finding(func.name(), made_it->span,
                        fmt::format("{} is split by {} in {}, where its extent is {}: use a smaller factor, give "
                                    "this split GuardWithIf, or specialize for small sizes",
                                    func.name(), *factor, *var, extent));
      }
    }
  }
  return worst;
}

}  // namespace weft
