#include "dsl/tools/check/check.h"

#include <weft/describe.h>
#include <weft/progress.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/check/awkward_sizes.h"
#include "dsl/tools/check/contained.h"
#include "dsl/tools/check/first_difference.h"
#include "dsl/tools/check/size_series.h"
#include "dsl/tools/check/tensor_cores.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/exact_floats.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Subject = ContainedRunner::Subject;
using Verdict = SizeResult::Verdict;

/// Until this many sizes of a series have run, a skipped one gives way to one that has not.
constexpr int enough_sizes = 5;

/// One size, from its inputs to its verdict.
struct Trial {
  SizeResult result;
  Tensors inputs;
  Tensors expected;           ///< The reference's outputs.
  std::vector<Tensors> runs;  ///< The kernel's outputs, from each of its launches.
  double seconds = 0;         ///< The limit on those.
};

/// Such an error says nothing about a size or a schedule, so it must neither skip a size nor fail one.
bool is_the_machines_fault(const Error& error) {
  return std::set{Error::cannot_write, Error::bad_file, Error::missing_dependency, Error::no_gpu}.contains(
      error.code());
}

class Checker {
 public:
  Checker(const Algorithm& algorithm, const Schedule& schedule, const Target& target, const CheckOptions& options,
          const CheckInputs& inputs)
      : algorithm_(algorithm), schedule_(schedule), target_(target), options_(options), inputs_(inputs) {
    compile_reference(algorithm);  // Into the cache, where each worker finds it.
  }

  CheckResult check() {
    for (std::size_t i = 0; i < inputs_.cases.size() && !hung_; ++i)
      run(fmt::format("case {}", i + 1), [&] { return inputs_.cases[i]; });
    if (!inputs_.cases.empty()) return judge();
    const SizeSeries series(algorithm_, inputs_.scalars, inputs_.given);
    const std::vector<Size> ran = run_awkward_sizes(series);
    if (!inputs_.given.empty() || !ran.empty()) {
      const Tensors& base = inputs_.given.empty() ? find(series.label(ran.back()))->inputs : inputs_.given;
      if (const std::optional<SizeSeries> of_outputs = series.of_outputs(base)) run_awkward_sizes(*of_outputs);
    }
    if (hung_) return judge();
    if (!inputs_.given.empty()) run("given", [&] { return inputs_.given; });
    if (ran.empty() && inputs_.given.empty()) run("estimates", [&] { return series.inputs({}); });
    return judge();
  }

 private:
  std::vector<Trial>::iterator find(const std::string& size) {
    return std::ranges::find(trials_, size, [](const Trial& trial) { return trial.result.size; });
  }

  /// Returns the sizes that ran.
  std::vector<Size> run_awkward_sizes(const SizeSeries& series) {
    std::vector<Size> ran;
    const auto runs = [&](const Size& size) {
      const bool is_skipped = run(series.label(size), [&] { return series.inputs(size); }) == Verdict::skipped;
      if (!is_skipped && std::ranges::count(ran, size) == 0) ran.push_back(size);
      return !is_skipped;
    };
    int skipped = 0;
    bool is_searching = true;  // A search that finds nothing new has tried thousands of sizes, so it is the last.
    for (const Size& size : awkward_sizes(series.pipeline(), schedule_)) {
      if (hung_) break;
      if (runs(size)) continue;
      ++skipped;
      if (!is_searching) continue;
      const std::optional<Size> nearby = nearest_allowed(series, size, std::ssize(ran) >= enough_sizes);
      if (nearby) find(series.label(size))->result.instead = series.label(*nearby);
      is_searching = nearby && runs(*nearby);
    }
    const auto is_named = [&](const Size& size) {
      return is_named_size(series.pipeline(), schedule_, manifest_of(kernel_).signature, size);
    };
    ran_too_few_ |=
        std::ssize(ran) < enough_sizes && 2 * std::ssize(ran) < skipped && std::ranges::none_of(ran, is_named);
    return ran;
  }

  Tensors with_scalars(Tensors inputs) const {
    inputs.insert(inputs_.scalars.begin(), inputs_.scalars.end());
    return inputs;
  }

  /// One worker serves size after size, since a new one would have to open the GPU again. A failure retires it.
  ContainedRunner& runner() { return runner_ ? *runner_ : runner_.emplace(algorithm_, schedule_, target_); }

  std::optional<Size> nearest_allowed(const SizeSeries& series, const Size& size, bool may_repeat) {
    ContainedRunner& contained = runner();
    for (const Size& nearby : nearby_sizes(series.pipeline(), schedule_, manifest_of(kernel_).signature, size)) {
      if (const auto known = find(series.label(nearby)); known != trials_.end()) {
        if (may_repeat && known->result.verdict != Verdict::skipped) return nearby;
        continue;
      }
      try {
        contained.try_shapes(series.shapes(nearby), inputs_.scalars, options_.seconds);
      } catch (const WorkerFailure&) {
        runner_.reset();  // The size's own run will report it.
      } catch (const Error& error) {
        if (error.kind() == Error::Kind::bad_input) continue;
      }
      return nearby;
    }
    runner_.reset();  // One of those errors may have been a fault that spoils a GPU's context.
    return std::nullopt;
  }

  Verdict run(const std::string& size, const std::function<Tensors()>& make_inputs) {
    if (const auto known = find(size); known != trials_.end()) return known->result.verdict;
    const ProgressStep step("checking the size " + size);
    Trial& trial = trials_.emplace_back(Trial{{.size = size}});
    SizeResult& result = trial.result;
    ContainedRunner& contained = runner();
    bool launched = false;
    try {
      trial.inputs = with_scalars(make_inputs());
      contained.prepare(trial.inputs);
      const auto start = std::chrono::steady_clock::now();
      trial.expected = contained.launch(Subject::reference, longest_reference_seconds).outputs.front();
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      launched = true;
      trial.seconds = options_.seconds + std::floor(200 * taken.count());
      auto [outputs, guarded] = contained.launch(Subject::kernel, trial.seconds);
      trial.runs = std::move(outputs);
      result.guarded = guarded;
    } catch (const WorkerFailure& failure) {
      hung_ |= failure.code() == Error::time_limit;
      result.detail = fmt::format("the {} {}", launched ? "kernel" : "reference", failure.cause());
      result.verdict = Verdict::fails;
    } catch (const Error& error) {
      if (is_the_machines_fault(error) || (error.code() == Error::internal && !launched)) throw;
      result.detail = error.what();
      result.verdict = !launched || error.code() == Error::rejected_size ? Verdict::skipped : Verdict::fails;
    }
    if (result.verdict == Verdict::fails) runner_.reset();
    return result.verdict;
  }

  /// The first wrong element of each output of each run. It also records the trial's largest difference.
  std::vector<Difference> differences(Trial& trial, double epsilon, const std::map<std::string, double>& scales) const {
    std::vector<Difference> wrong;
    for (const Tensors& arguments : trial.runs) {
      for (const Argument& output : signature(algorithm_)) {
        if (output.kind != Argument::Kind::output) continue;
        const Agreement agreement = compare_tensors(arguments.at(output.name), trial.expected.at(output.name),
                                                    epsilon_of_output(algorithm_, output.name, epsilon),
                                                    scales.at(output.name), errs_by_row(schedule_));
        trial.result.max_abs_diff = std::max(trial.result.max_abs_diff, agreement.max_abs_diff);
        if (agreement.mismatch) wrong.push_back(output_difference(algorithm_, output, *agreement.mismatch));
      }
    }
    return wrong;
  }

  /// Whether another schedule passes a trial.
  bool agrees(const Schedule& other, Trial trial, const std::map<std::string, double>& scales) const {
    const double epsilon = manifest_of(compile(algorithm_, other, target_)).epsilon;
    ContainedRunner contained(algorithm_, other, target_);
    contained.prepare(trial.inputs);
    trial.runs = contained.launch(Subject::kernel, trial.seconds).outputs;
    return differences(trial, epsilon, scales).empty();
  }

  CheckResult judge() {
    // The few elements of a small output may cancel, so scale the tolerance by the largest RMS over all the sizes.
    std::map<std::string, double> scales;
    for (const Trial& trial : trials_) {
      for (const auto& [name, tensor] : trial.expected) scales[name] = std::max(scales[name], root_mean_square(tensor));
    }
    CheckResult check{.epsilon = manifest_of(kernel_).epsilon, .ran_too_few = ran_too_few_};
    for (Trial& trial : trials_) {
      const std::vector<Difference> wrong = differences(trial, check.epsilon, scales);
      if (!wrong.empty()) {
        trial.result.verdict = Verdict::differs;
        trial.result.detail = to_string(wrong.front());
      }
      if (!wrong.empty() && !check.difference) {
        const auto traced = first_difference(algorithm_, schedule_, target_, trial.inputs, check.epsilon);
        check.difference = traced.value_or(wrong.front());
        check.traced = traced.has_value();
        check.exact_floats =
            try_exact_floats(schedule_, [&](const Schedule& exact) { return agrees(exact, trial, scales); });
      }
      check.sizes.push_back(trial.result);
    }
    check.ran_too_few |= check.count(Verdict::skipped) == std::ssize(check.sizes);
    return check;
  }

  static constexpr int longest_reference_seconds = 3600;

  const Algorithm& algorithm_;
  const Schedule& schedule_;
  const Target& target_;
  const CheckOptions& options_;
  const CheckInputs& inputs_;
  const Kernel kernel_ = compile(algorithm_, schedule_, target_);
  std::optional<ContainedRunner> runner_;
  bool ran_too_few_ = false;
  bool hung_ = false;  ///< Stops the check, since every later size would hang as well.
  std::vector<Trial> trials_;
};

}  // namespace

std::string to_string(const Difference& difference) {
  std::vector<std::string> parts;
  for (std::size_t d = 0; d < difference.coordinate.size(); ++d) {
    parts.push_back(fmt::format("{}={}", difference.vars.at(d), difference.coordinate[d]));
  }
  return fmt::format("{}({}) is {}, and the reference's is {}", difference.func, fmt::join(parts, ", "),
                     difference.actual, difference.expected);
}

int CheckResult::count(SizeResult::Verdict verdict) const {
  return static_cast<int>(std::ranges::count(sizes, verdict, &SizeResult::verdict));
}

bool CheckResult::passed() const { return !ran_too_few && count(Verdict::differs) == 0 && count(Verdict::fails) == 0; }

CheckResult check_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                           const CheckOptions& options, const CheckInputs& inputs) {
  const Kernel kernel = compile(algorithm, schedule, target);
  compile_guarded_variant(kernel);
  if (options.static_only) {
    return {.static_only = true,
            .epsilon = manifest_of(kernel).epsilon,
            .tensor_cores = compile_tensor_cores(algorithm, schedule, target)};
  }
  if (target.api() == Target::Api::cuda) gpu_info();
  return Checker(algorithm, schedule, target, options, inputs).check();
}

}  // namespace weft
