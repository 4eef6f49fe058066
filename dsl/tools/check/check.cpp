#include "dsl/tools/check/check.h"

#include <weft/describe.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/check/awkward_sizes.h"
#include "dsl/tools/check/contained.h"
#include "dsl/tools/check/first_difference.h"
#include "dsl/tools/check/tensor_cores.h"
#include "dsl/tools/measure/agreement.h"
#include "runtime/kernel/argument_shapes.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Subject = ContainedRunner::Subject;
using Verdict = SizeResult::Verdict;

/// One size, from its inputs to its verdict.
struct Trial {
  SizeResult result;
  Tensors inputs;
  Tensors expected;           ///< The reference's outputs.
  std::vector<Tensors> runs;  ///< The kernel's outputs, from each of its launches.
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
    for (const Size& size : awkward_sizes(algorithm_, schedule_)) {
      if (hung_) return judge();
      if (run(size) != Verdict::skipped) continue;
      const auto skipped = find(format_size(size));
      const std::optional<Size> nearby = searching_ ? nearest_allowed(size) : std::nullopt;
      searching_ = nearby.has_value();
      if (!nearby) continue;
      skipped->result.instead = format_size(*nearby);
      run(*nearby);
    }
    if (!inputs_.given.empty()) run("given", [&] { return inputs_.given; });
    const auto is_skipped = [](const Trial& trial) { return trial.result.verdict == Verdict::skipped; };
    if (std::ranges::all_of(trials_, is_skipped)) run("estimates", [&] { return inputs_at({}); });
    return judge();
  }

 private:
  std::vector<Trial>::iterator find(const std::string& size) {
    return std::ranges::find(trials_, size, [](const Trial& trial) { return trial.result.size; });
  }

  Tensors inputs_at(const Size& size) const {
    Tensors inputs = inputs_.given;
    bool resized = false;
    for (const Argument& output : signature(algorithm_)) {
      if (output.kind != Argument::Kind::output || !inputs.contains(output.name)) continue;
      Shape shape = inputs.at(output.name).shape();
      const int rank = static_cast<int>(shape.size());
      for (int d = 0; d < std::min<int>(rank, size.size()); ++d) {
        if (output.dimensions[d].extent) continue;
        shape[axis_of(output, rank, d)] = size[d];
        resized = true;
      }
      inputs[output.name] = shape_only(output.type, shape);
    }
    return resized ? inputs : random_inputs(algorithm_, size, /*seed=*/1, inputs_.scalars);
  }

  Tensors with_scalars(Tensors inputs) const {
    inputs.insert(inputs_.scalars.begin(), inputs_.scalars.end());
    return inputs;
  }

  /// One worker serves size after size, since a new one would have to open the GPU again. A failure retires it.
  ContainedRunner& runner() { return runner_ ? *runner_ : runner_.emplace(algorithm_, schedule_, target_); }

  std::optional<Size> nearest_allowed(const Size& size) {
    ContainedRunner& contained = runner();
    for (const Size& nearby : nearby_sizes(algorithm_, schedule_, manifest_of(kernel_).signature, size)) {
      try {
        contained.try_inputs(with_scalars(inputs_at(nearby)), options_.seconds);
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

  Verdict run(const Size& size) {
    return run(format_size(size), [&] { return inputs_at(size); });
  }

  Verdict run(const std::string& size, const std::function<Tensors()>& make_inputs) {
    if (const auto known = find(size); known != trials_.end()) return known->result.verdict;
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
      auto [outputs, guarded] = contained.launch(Subject::kernel, options_.seconds + std::floor(200 * taken.count()));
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

  CheckResult judge() {
    // The few elements of a small output may cancel, so scale the tolerance by the largest RMS over all the sizes.
    std::map<std::string, double> scales;
    for (const Trial& trial : trials_) {
      for (const auto& [name, tensor] : trial.expected) scales[name] = std::max(scales[name], root_mean_square(tensor));
    }
    CheckResult check{.epsilon = manifest_of(kernel_).epsilon};
    for (Trial& trial : trials_) {
      std::vector<Difference> wrong;
      for (const Tensors& arguments : trial.runs) {
        for (const Argument& output : signature(algorithm_)) {
          if (output.kind != Argument::Kind::output) continue;
          const Agreement agreement = compare_tensors(arguments.at(output.name), trial.expected.at(output.name),
                                                      epsilon_of_output(algorithm_, output.name, check.epsilon),
                                                      scales.at(output.name), errs_by_row(schedule_));
          trial.result.max_abs_diff = std::max(trial.result.max_abs_diff, agreement.max_abs_diff);
          if (agreement.mismatch) wrong.push_back(output_difference(algorithm_, output, *agreement.mismatch));
        }
      }
      if (!wrong.empty()) {
        trial.result.verdict = Verdict::differs;
        trial.result.detail = to_string(wrong.front());
      }
      if (!wrong.empty() && !check.difference) {
        const auto traced = first_difference(algorithm_, schedule_, target_, trial.inputs, check.epsilon);
        check.difference = traced.value_or(wrong.front());
        check.traced = traced.has_value();
      }
      check.sizes.push_back(trial.result);
    }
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
  bool searching_ = true;  ///< Becomes false once a search for a nearby size has failed.
  bool hung_ = false;      ///< Stops the check, since every later size would hang as well.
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

bool CheckResult::passed() const {
  return (static_only || count(Verdict::agrees) > 0) && count(Verdict::differs) == 0 && count(Verdict::fails) == 0;
}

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
