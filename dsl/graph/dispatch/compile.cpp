#include "dsl/graph/dispatch/compile.h"

#include <weft/compile.h>
#include <weft/progress.h>

#include <algorithm>
#include <mutex>

#include "dsl/graph/codegen/empty_variant.h"
#include "dsl/graph/dispatch/schedule_folder.h"
#include "dsl/graph/ir/inputs.h"
#include "dsl/graph/ir/specialize.h"
#include "dsl/graph/ops/updates.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/kernel/compile/cached.h"
#include "runtime/host/parallel.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// Tells `options.progress` of the kernels that the cache lacks.
class KernelCounter {
 public:
  KernelCounter(const std::vector<GroupSchedule>& groups, const GraphOptions& options) : report_(options.progress) {
    for (const GroupSchedule& group : groups) {
      is_new_.push_back(report_ && !is_cached(group.algorithm, group.schedule, options.target));
    }
    total_ = static_cast<int>(std::ranges::count(is_new_, true));
    if (total_ > 0) report_(0, total_);
  }

  void finish(std::size_t group) {
    const std::lock_guard lock(mutex_);
    if (is_new_[group]) report_(++done_, total_);
  }

 private:
  const std::function<void(int, int)>& report_;
  std::vector<bool> is_new_;
  std::mutex mutex_;
  int done_ = 0;
  int total_ = 0;
};

/// Throws the error of the first group that has one.
std::map<std::string, Kernel> compile_groups(const std::vector<GroupSchedule>& groups, const GraphOptions& options,
                                             Device device) {
  KernelCounter counter(groups, options);
  ProgressStep step("compiling kernels", groups.size());
  // The second half of the tasks are the guarded variants.
  const auto kernels = map_in_parallel(2 * groups.size(), [&](std::size_t i) -> std::optional<Kernel> {
    const GroupSchedule& group = groups[i % groups.size()];
    if (i >= groups.size()) {
      if (group.may_need_guards) cache_guarded_variant(group.algorithm, group.schedule, options.target);
      return std::nullopt;
    }
    Kernel kernel = compile(group.algorithm, group.schedule, options.target);
    check_device(group, kernel.device(), device);
    counter.finish(i);
    step.advance();
    return kernel;
  });
  std::map<std::string, Kernel> by_name;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Kernel& kernel = by_name.emplace(groups[i].name, kernels[i].value()).first->second;
    if (groups[i].may_need_guards) load_guarded_variant(kernel);
  }
  return by_name;
}

/// Few Programs ever meet an empty value, so this kernel is compiled when a call first needs it, and then kept.
std::function<Kernel()> lazy_empty_variant(const fusion::Group& group, const Target& target) {
  struct Slot {
    std::mutex mutex;
    std::optional<Kernel> kernel;
  };
  return [slot = std::make_shared<Slot>(), define = fusion::empty_variant_maker(group, target), target] {
    const std::lock_guard lock(slot->mutex);
    if (!slot->kernel) {
      const auto [algorithm, schedule] = define();
      slot->kernel = compile(algorithm, schedule, target);
    }
    return *slot->kernel;
  };
}

std::set<std::string> state_inputs(const Graph& graph) {
  std::set<std::string> names;
  for (const GraphInput& input : graph.parts().inputs) {
    if (graph::is_state(graph, input.name)) names.insert(input.name);
  }
  return names;
}

/// The passes of one phase that these options run.
std::vector<std::string> passes_in(graph::Phase phase, const GraphOptions& options) {
  std::vector<std::string> names = graph::passes_in(phase, options.disabled_passes);
  if (phase == graph::Phase::fusion && !options.enable_fusion) names.clear();
  if (phase == graph::Phase::portable) {
    names = options.passes;
    for (const std::string& name : options.disabled_passes) std::erase(names, name);
  }
  return names;
}

Graph run_phase(graph::Phase phase, const Graph& graph, const GraphOptions& options) {
  const ProgressStep step("rewriting the graph");
  return run_passes(graph, passes_in(phase, options), {options.fast_math, options.always_fold_norm_weight},
                    options.target);
}

}  // namespace

void check_device(const GroupSchedule& group, Device computed_on, Device device) {
  if (computed_on != device) {
    throw Error(
        Error::bad_argument,
        fmt::format("{}: this schedule computes on the CPU, but the graph's tensors are on the GPU", group.source),
        "put every stage in GPU loops, or delete the file to have the planned schedule written again");
  }
}

Graph rewrite_graph(const Graph& graph, const GraphOptions& options) {
  for (const GraphInput& input : graph.parts().inputs) {
    if (input.type && input.shape) continue;
    throw Error(Error::bad_argument,
                fmt::format("cannot compile the graph, since its input {} has no {}", input.name,
                            input.shape ? "type" : "shape"),
                "call typed_for first, or use dispatch");
  }
  return run_phase(graph::Phase::portable, graph, options);
}

std::vector<std::string> passes_for(const GraphOptions& options) {
  std::vector<std::string> names;
  for (const graph::Phase phase : {graph::Phase::portable, graph::Phase::fusion, graph::Phase::lowering}) {
    std::ranges::copy(passes_in(phase, options), std::back_inserter(names));
  }
  return names;
}

fusion::PlanOptions plan_options(const GraphOptions& options) {
  return {options.target,       options.enable_fusion, options.fast_math, options.disabled_passes,
          options.relaxed_math, options.schedules,     options.estimates};
}

std::vector<fusion::Plan> plans_of_rewritten(const Graph& rewritten, const GraphOptions& options) {
  const ProgressStep step("planning the graph's kernels");
  const fusion::PlanOptions chosen = plan_options(options);
  const Graph joined = run_phase(graph::Phase::fusion, rewritten, options);
  std::vector<fusion::Plan> plans;
  plans.push_back(fusion::plan_graph(joined, chosen));
  for (const DimValues& dims : options.specializations) {
    plans.push_back(fusion::plan_graph(graph::specialize(joined, dims), chosen));
  }
  for (fusion::Plan& plan : plans) plan.program.states = state_inputs(rewritten);
  assign_files(plans, options.schedules, chosen);
  settle_plan_files(plans, options);
  return plans;
}

fusion::Plan plan_rewritten(const Graph& rewritten, const GraphOptions& options) {
  return std::move(plans_of_rewritten(rewritten, options)[0]);
}

Program compile_rewritten(const Graph& graph, const Graph& rewritten, const GraphOptions& options) {
  std::vector<fusion::Plan> plans = plans_of_rewritten(rewritten, options);
  std::vector<fusion::Group> groups;
  for (const fusion::Plan& plan : plans) groups.insert(groups.end(), plan.groups.begin(), plan.groups.end());
  const auto kernels = compile_groups(settle_schedules(groups, options), options, plans[0].program.device);

  const auto bind = graph::input_checker(graph);
  std::map<std::string, std::function<Kernel()>> empty_variants;
  const auto complete = [&](fusion::Plan& plan) {
    ProgramPlan& program = plan.program;
    for (std::size_t i = 0; i < plan.groups.size(); ++i) {
      const fusion::Group& group = plan.groups[i];
      ProgramPlan::Step& step = program.steps[i];
      if (group.algorithm) step.kernel = kernels.at(group.kernel());
      if (step.may_be_zero.empty()) continue;
      auto& variant = empty_variants[group.kernel()];
      if (!variant) variant = lazy_empty_variant(group, options.target);
      step.empty_variant = variant;
    }
    program.bind = bind;
    return std::move(program);
  };
  std::vector<SpecializedPlan> specialized;
  for (std::size_t i = 1; i < plans.size(); ++i)
    specialized.push_back({options.specializations[i - 1], complete(plans[i])});
  return make_program(complete(plans[0]), std::move(specialized));
}

void log_message(const GraphOptions& options, const std::string& message) {
  if (options.log) {
    options.log(message);
  } else {
    std::fputs((message + "\n").c_str(), stderr);
  }
}

Program compile(const Graph& graph, const GraphOptions& options) {
  return compile_rewritten(graph, rewrite_graph(graph, options), options);
}

}  // namespace weft
