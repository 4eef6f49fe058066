#include <fmt/ranges.h>
#include <weft/compare.h>
#include <weft/describe.h>
#include <weft/progress.h>

#include <algorithm>
#include <set>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/compare/sweep.h"
#include "dsl/tools/explain/explain.h"
#include "dsl/tools/explain/slow_runs.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/blank_output.h"
#include "dsl/tools/measure/exact_floats.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/host/parallel.h"
#include "runtime/kernel/kernel_state.h"

namespace weft {
namespace {

/// Does some work for a contender that is still in the running. In a sweep, a refusal takes it out and ends nothing.
void attempt(Contender& contender, const std::function<void()>& work) try {
  if (!contender.result.refusal) work();
} catch (const Error& error) {
  const std::set refusals = {Error::bad_schedule, Error::rejected_size, Error::time_limit};
  if (contender.result.defines.empty() || !refusals.contains(error.code())) throw;
  contender.result.refusal = error;
}

/// A schedule that refuses every combination has a mistake of its own.
void check_refusals(const std::vector<Contender*>& all) {
  for (const Contender* contender : all) {
    const auto stands = [&](const Contender* other) {
      return other->schedule.name == contender->schedule.name && !other->result.refusal;
    };
    if (contender->result.refusal && std::ranges::none_of(all, stands)) throw Error(*contender->result.refusal);
  }
}

void build(Contender& contender, bool explain) {
  const Workload& workload = contender.workload;
  const Schedule schedule = workload.evaluate(contender.schedule);
  if (explain) {
    contender.result.explanation = explain_schedule(workload.algorithm(), schedule, workload.target(),
                                                    {workload.shapes(), workload.scalars()}, /*with_remedies=*/true);
  }
  contender.kernel = compile(workload.algorithm(), schedule, workload.target());
}

/// Compiles every contender's kernel, and returns each contest's reference.
std::vector<std::optional<Kernel>> compile_all(const std::vector<Contender*>& all, const std::vector<Contest>& contests,
                                               bool explain) {
  ProgressStep step("compiling kernels", all.size() + contests.size());
  std::vector<std::optional<Kernel>> references(contests.size());
  map_in_parallel(all.size() + contests.size(), [&](std::size_t i) {
    if (i < all.size()) {
      attempt(*all[i], [&] { build(*all[i], explain); });
    } else {
      references[i - all.size()] = compile_reference(contests[i - all.size()].front().workload.algorithm());
    }
    step.advance();
    return true;
  });
  return references;
}

/// Each schedule is launched once to be checked, and at least once to be timed.
std::vector<PlannedRun> planned_runs(const std::vector<Contest>& contests) {
  std::vector<PlannedRun> runs;
  for (const Contest& contest : contests) {
    runs.push_back({&contest.front().workload, std::nullopt, 1});
    for (const auto& [workload, schedule, result, kernel] : contest) {
      if (!result.refusal) runs.push_back({&workload, NamedSchedule{result.name(), schedule.file}, 2});
    }
  }
  return runs;
}

/// Lets kernels use the same memory where they can: it saves space, and gives each the same cache misses.
void share_buffers(Tensors& arguments, const Tensors& earlier) {
  for (auto& [name, tensor] : arguments) {
    const auto other = earlier.find(name);
    if (other == earlier.end()) continue;
    if (other->second.device() == tensor.device() && other->second.strides() == tensor.strides())
      tensor = other->second;
  }
}

/// Launches a kernel once, and notes in `result` how its outputs differ from the reference's.
void check_outputs(ComparedSchedule& result, const Algorithm& algorithm, const Kernel& kernel, const Tensors& arguments,
                   const Tensors& expected, bool by_row) {
  for (const auto& [name, tensor] : expected) blank_output(algorithm, arguments.at(name));
  kernel.launch(arguments);
  result.exact = manifest_of(kernel).epsilon == 0;
  result.guarded = has_run_guarded(kernel);
  for (const auto& [name, tensor] : expected) {
    const double epsilon = epsilon_of_output(algorithm, name, manifest_of(kernel).epsilon);
    const Agreement agreement = compare_tensors(arguments.at(name), tensor, epsilon, 0, by_row);
    result.max_abs_diff = std::max(result.max_abs_diff, agreement.max_abs_diff);
    if (!agreement.mismatch || !result.mismatch.empty()) continue;
    result.mismatch =
        fmt::format("{}[{}] is {}, and the reference's is {}", name, fmt::join(agreement.mismatch->index, ", "),
                    agreement.mismatch->actual, agreement.mismatch->expected);
  }
}

void check_contender(Contender& contender, const Tensors& arguments, const Tensors& expected) {
  const Algorithm& algorithm = contender.workload.algorithm();
  const Schedule schedule = contender.workload.evaluate(contender.schedule);
  check_outputs(contender.result, algorithm, *contender.kernel, arguments, expected, errs_by_row(schedule));
  if (contender.result.mismatch.empty()) return;
  contender.result.exact_floats = try_exact_floats(schedule, [&](const Schedule& exact) {
    ComparedSchedule again;
    check_outputs(again, algorithm, compile(algorithm, exact, contender.workload.target()), arguments, expected,
                  errs_by_row(exact));
    return again.mismatch.empty();
  });
}

/// Checks and times one contest. `notice` is ended before the timing.
void hold_contest(Contest& contest, const Kernel& reference_kernel, std::jthread& notice) {
  const Workload& workload = contest.front().workload;
  const Tensors inputs = workload.inputs();
  const Tensors reference = workload.prepare(reference_kernel, inputs);
  reference_kernel.launch(reference);
  Tensors expected;
  for (const std::string& name : argument_names(signature(workload.algorithm()), Argument::Kind::output))
    expected[name] = reference.at(name);

  std::vector<Sampler> samplers;
  std::vector<ComparedSchedule*> timed;
  Tensors shared;
  for (Contender& contender : contest) {
    const ProgressStep step("checking " + contender.result.name());
    attempt(contender, [&] {
      Tensors arguments = workload.prepare(*contender.kernel, inputs);
      share_buffers(arguments, shared);
      shared = arguments;
      check_contender(contender, arguments, expected);
      samplers.push_back(kernel_sampler(*contender.kernel, arguments));
      timed.push_back(&contender.result);
    });
  }
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : reference) bytes += tensor.bytes();
  samplers.push_back(copy_sampler(bytes, workload.target().api() == Target::Api::cuda ? Device::cuda : Device::cpu));
  notice = {};

  const ProgressStep step("timing " +
                          (timed.size() == 1 ? timed[0]->name() : fmt::format("{} schedules", timed.size())));
  // One schedule is someone's edit, who wants an answer at once. Several are a contest, which wants more care.
  const bool is_edit = contest.size() == 1 && contest[0].result.defines.empty();
  const std::vector<Timing> timings = time_interleaved(samplers, is_edit ? 0.05 : 0.2);
  for (std::size_t i = 0; i < timed.size(); ++i) {
    timed[i]->timing = timings[i];
    timed[i]->copy = timings.back();
    timed[i]->flops = product_flops(workload.algorithm(), reference);
  }
  if (timed.size() < 2) return;
  std::ranges::min(timed, {}, [](const ComparedSchedule* result) { return result->timing.seconds; })->is_fastest = true;
}

}  // namespace

std::string ComparedSchedule::name() const {
  std::string text = schedule;
  for (const auto& [define, value] : defines) text += fmt::format(", {}={}", define, value);
  return text;
}

const ComparedSchedule& Comparison::fastest() const {
  return *std::ranges::min_element(results, {}, [](const ComparedSchedule& result) {
    return std::pair(result.refusal.has_value(), result.timing.seconds);
  });
}

bool Comparison::agrees() const {
  return std::ranges::all_of(results, [](const ComparedSchedule& result) { return result.mismatch.empty(); });
}

Comparison compare(const Workload& workload, const std::vector<ScheduleChoice>& schedules,
                   const CompareOptions& options) {
  require_device(workload.target());
  const ProgressStep step("comparing schedules of " + workload.algorithm().name());
  std::vector<Contest> contests = expand_sweep(workload, schedules, options.sweep);
  std::vector<Contender*> all;
  for (Contest& contest : contests) {
    contest.front().workload.shapes();  // This finds a mistake in the size before anything is compiled.
    for (Contender& contender : contest) all.push_back(&contender);
  }
  const auto references = compile_all(all, contests, options.explain);
  check_refusals(all);
  std::jthread notice = announce_if_slow(planned_runs(contests));
  for (std::size_t i = 0; i < contests.size(); ++i) hold_contest(contests[i], *references[i], notice);
  check_refusals(all);

  Comparison comparison{workload.algorithm().name(), options.sweep};
  for (const Contender* contender : all) comparison.results.push_back(contender->result);
  return comparison;
}

}  // namespace weft
