#include "dsl/dispatch/compile.h"

#include <weft/compile.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

#include "dsl/dispatch/indices.h"
#include "dsl/dispatch/schedule_folder.h"
#include "dsl/graph/inputs.h"
#include "runtime/fail.h"

namespace weft {
namespace {

Kernel compile_group(const GroupSchedule& group, const Target& target, Device device) {
  Kernel kernel = compile(group.algorithm, group.schedule, target);
  if (kernel.device() != device) {
    fail(
        "{}: this schedule computes on the CPU, but the graph's tensors are on the GPU\nhint: put every stage in GPU "
        "loops, or delete the file to have the planned schedule written again",
        group.source);
  }
  return kernel;
}

/// Throws the error of the first group that has one.
std::map<std::string, Kernel> compile_in_parallel(const std::vector<GroupSchedule>& groups, const Target& target,
                                                  Device device) {
  std::vector<std::optional<Kernel>> kernels(groups.size());
  std::vector<std::exception_ptr> errors(groups.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < groups.size(); i = next++) {
      try {
        kernels[i] = compile_group(groups[i], target, device);
      } catch (...) {
        errors[i] = std::current_exception();
        next = groups.size();
      }
    }
  };
  {
    std::vector<std::jthread> others;
    for (int i = 1; i < std::min<std::ptrdiff_t>(thread_count(), std::ssize(groups)); ++i) others.emplace_back(work);
    work();
  }
  std::map<std::string, Kernel> by_name;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (errors[i]) std::rethrow_exception(errors[i]);
    by_name.emplace(groups[i].name, *kernels[i]);
  }
  return by_name;
}

}  // namespace

Graph rewrite_graph(const Graph& graph, const GraphOptions& options) {
  for (const GraphInput& input : graph.parts().inputs) {
    if (input.type && input.shape) continue;
    fail("cannot compile the graph, since its input {} has no {}\nhint: call typed_for first, or use dispatch",
         input.name, input.shape ? "type" : "shape");
  }
  Graph rewritten =
      run_passes(graph, options.passes,
                 {.fast_math = options.fast_math, .always_fold_norm_weight = options.always_fold_norm_weight});
  check_constant_indices(rewritten);
  return rewritten;
}

fusion::Plan plan_rewritten(const Graph& rewritten, const GraphOptions& options) {
  return fusion::plan_graph(rewritten,
                            {.target = options.target, .fuse = options.enable_fusion, .fast_math = options.fast_math});
}

Program compile_rewritten(const Graph& graph, const Graph& rewritten, const GraphOptions& options) {
  fusion::Plan plan = plan_rewritten(rewritten, options);
  ProgramPlan& program = plan.program;
  const auto kernels = compile_in_parallel(settle_schedules(plan, options), options.target, program.device);
  for (std::size_t i = 0; i < plan.groups.size(); ++i) {
    if (plan.groups[i].algorithm) program.steps[i].kernel = kernels.at(plan.groups[i].name);
  }
  program.indices = index_inputs(rewritten);
  program.bind = [graph](const Tensors& inputs) { return graph::check_inputs(graph, inputs); };
  return make_program(std::move(program));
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
