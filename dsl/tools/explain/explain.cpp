#include "dsl/tools/explain/explain.h"

#include <weft/report.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/signature_of.h"
#include "dsl/kernel/analysis/source_definitions.h"
#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/apply/plain_variant.h"
#include "dsl/kernel/compile/run_time_errors.h"
#include "dsl/kernel/lower/checks/check_resources.h"
#include "dsl/kernel/lower/floats/blocked_sums.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/lower.h"
#include "dsl/kernel/tensor_core/placeholder.h"
#include "dsl/tools/explain/access_patterns.h"
#include "dsl/tools/explain/memory.h"
#include "dsl/tools/explain/nest.h"
#include "dsl/tools/explain/tensor_core_launches.h"
#include "dsl/tools/explain/warnings.h"
#include "dsl/tools/explain/window_launches.h"
#include "dsl/tools/explain/wire_fields.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Regions = std::map<std::string, Region>;

std::string name_of(const Halide::LoopLevel& level, const FuncGraph& graph) {
  if (level.is_root()) return "root";
  if (level.is_inlined()) return "innermost";  // A Func with updates cannot be inlined any further.
  const std::string var = spelling(level.var_name(), *graph.find(level.func()));
  return level.func() + "." + (var == Halide::Var::outermost().name() ? "outermost" : var);
}

/// Describes the Funcs and their loop levels, before lowering changes those. Input wrappers are left out.
std::vector<FuncCounts> describe_funcs(const FuncGraph& graph) {
  const auto stands_for_input = [&](const ir::Function& func) {
    return input_read_by(func) && is_inlined(func, graph);
  };
  std::vector<FuncCounts> funcs;
  for (const ir::Function& func : graph.funcs) {
    if (stands_for_input(func)) continue;
    FuncCounts counts{.name = func.name(), .vars = func.args()};
    counts.is_output = graph.is_output(func);
    counts.is_inlined = is_inlined(func, graph);
    counts.computed_at = counts.is_inlined ? "inline" : name_of(func.schedule().compute_level(), graph);
    if (!counts.is_inlined)
      counts.stored_at = counts.is_output ? "output" : name_of(func.schedule().store_level(), graph);
    const auto note = [&](const std::string& name) {
      if (std::ranges::count(counts.reads, name) == 0) counts.reads.push_back(name);
    };
    for (const ir::Function& callee : callees(func)) {
      note(stands_for_input(callee) ? input_read_by(callee)->name() : callee.name());
    }
    for_each_node<ir::Call>(func, [&](const ir::Call* call) {
      if (call->param.defined()) note(call->name);
    });
    funcs.push_back(counts);
  }
  return funcs;
}

/// A blended tail stores old values again, and Halide later drops some of those stores, so its counts are not exact.
bool blends_a_tail(const FuncGraph& graph) {
  using Halide::TailStrategy;
  for (const ir::Function& func : graph.funcs) {
    for (const ir::Definition& branch : definitions_of(func)) {
      for (const ir::Split& split : branch.schedule().splits()) {
        if (split.tail == TailStrategy::RoundUpAndBlend || split.tail == TailStrategy::ShiftInwardsAndBlend)
          return true;
      }
    }
  }
  return false;
}

bool has_long_sums(const FuncGraph& graph, const ArgumentValues& arguments) {
  Rewriter bind([&](const Expr& expr) {
    const auto* variable = expr.as<ir::Variable>();
    return variable != nullptr ? arguments.value_of(variable) : Expr();
  });
  return !ir::can_prove(bind.mutate(has_only_short_sums(graph)));
}

Regions output_regions(const FuncGraph& graph, const ArgumentValues& arguments) {
  Regions regions;
  for (const ir::Function& output : graph.outputs) {
    regions[output.name()] = arguments.buffers.at(output.output_buffers()[0].name()).region;
  }
  return regions;
}

struct Analysis {
  Explanation explanation;  ///< Without its warnings.
  std::vector<Finding> findings;
  std::size_t statements = 0;         ///< In the loop nest, as a measure of what it costs to analyse.
  std::optional<FailedCheck> misfit;  ///< Of a sliding window.
};

/// One variant of a schedule, fast or guarded, lowered and counted at one size.
class VariantAnalysis {
 public:
  VariantAnalysis(const Algorithm& algorithm, const ScheduledGraph& scheduled, const Problem& problem, Tails tails)
      : machine_(problem.machine),
        arguments_(bind_arguments(with_constraints(algorithm.state().signature, scheduled.graph), problem)),
        source_(scheduled.graph, arguments_),
        outputs_(output_regions(scheduled.graph, arguments_)),
        regions_(source_.regions_for(outputs_)),
        explanation_{.funcs = describe_funcs(scheduled.graph)} {
    for (const auto& [name, buffer] : arguments_.buffers) {
      explanation_.argument_bytes += volume_of(buffer.region) * buffer.element_bytes;
    }
    for (const ir::Function& func : scheduled.graph.funcs) {
      if (is_inlined(func, scheduled.graph)) continue;
      points_[func.name()].resize(func.updates().size() + 1);
      for (const Halide::Type& type : func.output_types()) point_bytes_[func.name()] += type.bytes();
    }
    explanation_.has_long_sums = has_long_sums(scheduled.graph, arguments_);
    nest_ = lower_nest(scheduled);
    for (const auto& [name, former] : nest_.former_names) arguments_.buffers[name] = arguments_.buffers.at(former);
    executions_ = count_executions(nest_, arguments_, tails == Tails::fast && prefers_narrow_indices(nest_.scheduled));
  }

  const LoopNest& nest() const { return nest_; }
  const std::optional<FailedCheck>& failure() const { return executions_.failure; }

  /// Call this only once, since it moves the result out.
  Analysis explain() {
    const std::map<const NestStatement*, PointCost> costs = point_costs(executions_);
    count_points();
    const WindowCounts windows(nest_.scheduled, explanation_, arguments_);
    windows.count_points(points_);
    const std::map<std::string, double> least_ops = count_work(costs, windows);
    count_memory();
    find_halos();
    explanation_.loops = loop_lines(nest_);
    explanation_.approximate |= executions_.approximate || blends_a_tail(nest_.scheduled.graph);
    std::vector<Finding> findings =
        find_slow_choices({nest_, executions_, arguments_, machine_, costs, explanation_, least_ops});
    explain_products(explanation_, findings, nest_.scheduled, arguments_, machine_);
    windows.explain(explanation_, findings);
    return {std::move(explanation_), std::move(findings), executions_.statements.size(), windows.misfit()};
  }

 private:
  /// A Func whose reduction is empty needs nothing of its producers.
  Region region_of(const std::string& name, std::size_t dimensions) const {
    return regions_.contains(name) ? regions_.at(name) : Region(dimensions);
  }

  void count_points() {
    std::map<std::string, double> busiest;
    std::map<std::string, double> tasks;
    for (const NestStatement* statement : executions_.running<ir::Provide>()) {
      const auto* provide = statement->as<ir::Provide>();
      for (const std::string& func : nest_.members(provide->name)) {
        points_.at(func)[stage_of(provide)] += statement->runs;
        if (statement->runs < busiest[func]) continue;
        busiest[func] = statement->runs;
        tasks[func] = statement->parallel_loop() ? statement->parallel_loop()->runs : 1;
      }
    }
    for (FuncCounts& func : std::views::reverse(explanation_.funcs)) {
      func.region = region_of(func.name, func.vars.size());
      func.parallel_tasks = std::max(tasks[func.name], 1.0);
      if (const ir::Function* lowered = nest_.scheduled.graph.find(func.name);
          lowered && lowered->has_extern_definition()) {
        points_.at(func.name) = {volume_of(func.region)};
        explanation_.approximate = true;
      }
      for (const std::string& callee : func.reads) {
        if (!points_.contains(callee)) tasks[callee] = std::max(tasks[callee], func.parallel_tasks);
      }
    }
  }

  /// Returns the operations that each Func would take if no point were computed twice.
  std::map<std::string, double> count_work(const std::map<const NestStatement*, PointCost>& costs,
                                           const WindowCounts& windows) {
    double& output_points = explanation_.output_points = 1;
    for (const auto& [name, region] : outputs_) output_points = std::max(output_points, volume_of(region));
    const std::map<std::string, SourceDefinitions::Work> work = source_.work_for(points_);
    std::map<std::string, double> least_ops;
    double ops = 0;
    for (FuncCounts& func : explanation_.funcs) {
      func.points_computed = work.at(func.name).points;
      func.recompute = func.points_computed / output_points;
      ops += func.ops = work.at(func.name).operations;
      const std::vector<double> least = source_.least_points(func.name, func.region);
      // A region is a bounding box, and fewer points than it holds may be used.
      const double needed = std::min(std::accumulate(least.begin(), least.end(), 0.0), func.points_computed);
      func.redundancy = needed > 0 ? func.points_computed / needed : 1;
      least_ops[func.name] = std::min(source_.operations(func.name, least), func.ops);
    }
    explanation_.ops_per_output = ops / output_points;
    for (const NestStatement* provide : executions_.running<ir::Provide>()) {
      if (windows.computes(provide->as<ir::Provide>()->name)) continue;
      explanation_.ops_after_cse += provide->runs * costs.at(provide).operations / output_points;
      explanation_.bytes_accessed += provide->runs * costs.at(provide).bytes;
      if (tensor_core::kernel_storing(nest_.scheduled.matrix_kernels, provide->as<ir::Provide>()->name)) continue;
      explanation_.seconds += provide->runs * (costs.at(provide).operations + 1) / steps_per_second(provide);
    }
    return least_ops;
  }

  /// A core takes about two cycles for a vector's operation or store, and does up to four in one where unrolling makes
  /// them independent. A GPU thread takes a few cycles for each.
  double steps_per_second(const NestStatement* provide) const {
    const double tasks = provide->parallel_loop() ? provide->parallel_loop()->runs : 1;
    if (provide->gpu_kernel()) return 3e8 * std::min(tasks, 512.0 * machine_.multiprocessors);
    double lanes = 1, copies = 1;
    for (const NestStatement* loop : provide->loops()) {
      const ir::ForType type = loop->as<ir::For>()->for_type;
      if (type == ir::ForType::Vectorized) lanes *= static_cast<double>(loop->extents[0]);
      if (type == ir::ForType::Unrolled) copies *= static_cast<double>(loop->extents[0]);
    }
    return 1.5e9 * std::min(lanes * std::min(copies, 8.0), 128.0) * std::min<double>(tasks, machine_.threads);
  }

  void count_memory() {
    MemoryUse use = memory_use(nest_, executions_, machine_);
    explanation_.peak_bytes = use.peak_bytes;
    explanation_.launches = std::move(use.launches);
    for (const Halide::Parameter& input : nest_.scheduled.graph.inputs) {
      if (!input.is_buffer()) continue;
      Region region = region_of(input.name(), input.dimensions());
      clip(region, arguments_.buffers.at(input.name()).region);
      explanation_.inputs.push_back({input.name(), region, {}, volume_of(region) * input.type().bytes()});
      explanation_.bytes_moved += explanation_.inputs.back().bytes;
    }
    for (FuncCounts& func : explanation_.funcs) {
      if (func.is_inlined) continue;
      func.storage = use.storage[func.name];
      const double bytes = point_bytes_.at(func.name);
      if (func.is_output) explanation_.bytes_moved += bytes * volume_of(outputs_.at(func.name));
      if (func.storage.fits != "L3" && func.storage.fits != "memory" && func.storage.fits != "global") continue;
      const double first_stage = points_.at(func.name)[0];
      explanation_.bytes_moved += 2 * bytes * (first_stage > 0 ? first_stage : volume_of(func.region));
    }
  }

  void find_halos() {
    const FuncCounts& output = explanation_.main_output();
    Regions wanted = {{output.name, output.region}};
    if (std::optional<OutputTile> tile = find_tile(nest_, executions_, arguments_)) {
      clip(tile->region, outputs_.at(tile->output));
      wanted = {{tile->output, tile->region}};
      const std::string var = parse_loop_name(tile->loop->as<ir::For>()->name)->var;
      explanation_.tile_loop = tile->output + "." + spelling(var, *nest_.scheduled.graph.find(tile->output));
    } else {
      for (Range& range : wanted[output.name]) range = {range.min + range.extent / 2, 1};
    }
    Regions needed = source_.regions_for(wanted);
    for (FuncCounts& func : explanation_.funcs) func.tile_region = needed[func.name];
    for (InputCounts& input : explanation_.inputs) input.tile_region = needed[input.name];
  }

  static void clip(Region& region, const Region& limits) {
    for (std::size_t d = 0; d < region.size(); ++d) {
      const std::int64_t end = std::min(region[d].min + region[d].extent, limits[d].min + limits[d].extent);
      region[d].min = std::max(region[d].min, limits[d].min);
      region[d].extent = std::max<std::int64_t>(end - region[d].min, 0);
    }
  }

  const Machine& machine_;
  ArgumentValues arguments_;
  const SourceDefinitions source_;
  const Regions outputs_;
  const Regions regions_;
  Explanation explanation_;
  StagePoints points_;  ///< Of the Funcs that are not inlined.
  std::map<std::string, double> point_bytes_;
  LoopNest nest_;
  ExecutionCounts executions_;
};

[[noreturn]] void refuse_size(const Algorithm& algorithm, const Schedule& schedule, const FailedCheck& failure) {
  blame_schedule(schedule, failure.code, failure.message);
  fail(Error::bad_tensor, "{}: {}", algorithm.name(), failure.message);
}

/// The compiler checks a GPU's limits only after full lowering, which is slow. So lower only if a launch exceeds them.
void check_launches(const Explanation& explanation, const Algorithm& algorithm, const Schedule& schedule,
                    const Target& target) {
  for (const GpuLaunch& launch : explanation.launches) {
    if (std::ranges::count(explanation.tensor_cores, launch.func, &tensor_core::Facts::func) > 0) continue;
    const double threads = 1.0 * launch.block[0] * launch.block[1] * launch.block[2];
    const bool block_fits = threads <= limits::gpu_threads && launch.block[2] <= limits::gpu_threads_z &&
                            launch.shared_bytes <= most_shared_bytes(target);
    if (block_fits) continue;
    lower(apply_schedule(algorithm, schedule, target),
          {algorithm.name(), halide_target(target), Expr(needs_guarded_variant),
           explanation.has_long_sums ? Expr() : Expr(needs_long_variant)});
    refuse_size(
        algorithm, schedule,
        {halide_error_code_device_run_failed,
         fmt::format(
             "{} has a grid of {} and blocks of {} threads with {} of shared memory, and the limits are {} and {}",
             launch.func, fmt::join(launch.grid, "×"), threads, format_bytes(launch.shared_bytes), limits::gpu_threads,
             format_bytes(most_shared_bytes(target)))});
  }
}

/// The fast variant falls back to the guarded one if a grid is too large for one launch.
std::optional<FailedCheck> overfilled_grid(const Explanation& explanation) {
  for (const GpuLaunch& launch : explanation.launches) {
    if (std::max(launch.grid[1], launch.grid[2]) <= limits::gpu_blocks_y_and_z) continue;
    return FailedCheck{
        halide_error_code_device_run_failed,
        fmt::format("{} has a grid of {}, and one launch has at most {} blocks in its second and third dimensions",
                    launch.func, fmt::join(launch.grid, "×"), limits::gpu_blocks_y_and_z),
        /*falls_back=*/true};
  }
  return {};
}

/// With 32-bit indices, it also falls back if an intermediate is too large for them. On the host they count bytes.
std::optional<FailedCheck> overfilled_storage(const Explanation& explanation, const ScheduledGraph& scheduled) {
  if (!prefers_narrow_indices(scheduled)) return {};
  for (const FuncCounts& func : explanation.funcs) {
    const Storage& storage = func.storage;
    const ir::Function* stored = scheduled.graph.find(func.name);
    const bool on_device = storage.fits == "global";
    if (stored == nullptr || (!on_device && storage.per != "run")) continue;
    const double elements =
        std::accumulate(storage.extents.begin(), storage.extents.end(), storage.copies, std::multiplies());
    const int unit = on_device ? 1 : std::ranges::max(stored->output_types(), {}, &Halide::Type::bytes).bytes();
    if (elements * unit <= std::numeric_limits<std::int32_t>::max()) continue;
    return FailedCheck{halide_error_code_buffer_extents_too_large,
                       fmt::format("{} stores {:.0f} elements, too many for 32-bit indices", func.name, elements),
                       /*falls_back=*/true};
  }
  return {};
}

Analysis analyse(const Algorithm& algorithm, const Schedule& schedule, const Target& target, const Problem& problem) {
  VariantAnalysis fast(algorithm, apply_schedule(algorithm, schedule, target), problem, Tails::fast);
  std::optional<FailedCheck> failure = fast.failure();
  Analysis analysis;
  if (!failure) {
    analysis = fast.explain();
    failure = analysis.misfit;
    if (!failure) failure = overfilled_storage(analysis.explanation, fast.nest().scheduled);
    if (!failure) failure = overfilled_grid(analysis.explanation);
  }
  if (failure) {
    if (!failure->falls_back) refuse_size(algorithm, schedule, *failure);
    const Tails tails = build_guarded_variant([&](Tails form) {
      // On the CPU the loop nest shows whether a form compiles, which spares a full lowering.
      const ScheduledGraph scheduled = apply_schedule(algorithm, schedule, target, form);
      if (target.api() == Target::Api::cpu) {
        lower_nest(scheduled);
      } else {
        lower(scheduled, {algorithm.name(), halide_target(target)});
      }
      return form;
    });
    VariantAnalysis guarded(algorithm, apply_schedule(algorithm, schedule, target, tails), problem, tails);
    if (guarded.failure()) refuse_size(algorithm, schedule, *guarded.failure());
    analysis = guarded.explain();
    analysis.explanation.guarded = true;
    analysis.findings.push_back(warn_of_guarded(fast.nest(), *failure, analysis.explanation));
  }
  check_launches(analysis.explanation, algorithm, schedule, target);
  return analysis;
}

}  // namespace

Explanation explain_here(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                         const Problem& problem, bool with_remedies) {
  Analysis analysis = analyse(algorithm, schedule, target, problem);
  // A remedy is analysed in turn, as long as that takes under a second or so in all. After that it is only applied.
  std::size_t affordable = 4000 / (analysis.statements + 1);
  const auto works = [&](const Finding& finding, const Remedy& remedy) {
    try {
      Schedule mended = schedule;
      std::ranges::copy(ScheduleFile::parse(remedy.lines).evaluate().directives, std::back_inserter(mended.directives));
      apply_schedule(algorithm, mended, target);
      if (affordable == 0) return true;
      --affordable;
      const Analysis after = analyse(algorithm, mended, target, problem);
      return std::ranges::count(after.findings, finding.topic, &Finding::topic) == 0 &&
             after.explanation.guarded <= analysis.explanation.guarded &&
             after.explanation.ops_per_output <= 1.25 * analysis.explanation.ops_per_output;
    } catch (const Error&) {
      return false;
    }
  };
  for (const Finding& finding : analysis.findings) {
    const std::vector<Remedy>& remedies = finding.advice.remedies;
    const auto found =
        std::ranges::find_if(remedies, [&](const Remedy& remedy) { return with_remedies && works(finding, remedy); });
    analysis.explanation.warnings.push_back(make_warning(finding, found == remedies.end() ? nullptr : &*found));
  }
  return analysis.explanation;
}

Explanation explain_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                             const Problem& problem, bool with_remedies) {
  return run_compile_job<explain_here>(algorithm, schedule, target, problem, with_remedies);
}

}  // namespace weft
