#include "dsl/tools/check/check.h"

#include <algorithm>
#include <chrono>

#include "dsl/kernel/algorithm/describe.h"
#include "dsl/kernel/compile/process.h"
#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/check/awkward_sizes.h"
#include "dsl/tools/check/contained.h"
#include "dsl/tools/check/first_difference.h"
#include "dsl/tools/check/guard_pages.h"
#include "dsl/tools/check/tensor_cores.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/blank_output.h"
#include "runtime/kernel/argument_shapes.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Verdict = SizeResult::Verdict;

/// One size, from its inputs to its verdict.
struct Trial {
  SizeResult result;
  Tensors inputs;
  Tensors expected;           ///< The reference's outputs.
  std::vector<Tensors> runs;  ///< The arguments of each launch.
};

class Checker {
 public:
  Checker(const Algorithm& algorithm, const Schedule& schedule, const Target& target, const CheckOptions& options,
          const CheckInputs& inputs)
      : algorithm_(algorithm), schedule_(schedule), target_(target), options_(options), inputs_(inputs) {}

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

  Tensors prepare(const Kernel& kernel, Tensors inputs) const {
    inputs.insert(inputs_.scalars.begin(), inputs_.scalars.end());
    Tensors arguments = kernel.prepare(inputs);
    for (const auto& [name, tensor] : outputs_in(arguments)) blank_output(algorithm_, tensor);
    return arguments;
  }

  Tensors outputs_in(const Tensors& arguments) const {
    Tensors outputs;
    for (const Argument& argument : signature(algorithm_)) {
      if (argument.kind == Argument::Kind::output) outputs[argument.name] = arguments.at(argument.name);
    }
    return outputs;
  }

  /// Launches a kernel on each set of arguments. The result says whether the guarded variant ran.
  static Ending launch(const Kernel& kernel, const std::vector<Tensors>& runs, bool contained, int seconds) {
    const auto work = [&] {
      for (const Tensors& arguments : runs) kernel.launch(arguments);
      if (kernel.device() == Device::cuda) synchronize();
      return std::string(has_run_guarded(kernel) ? "guarded" : "");
    };
    Ending ending = contained ? run_contained(work, seconds) : Ending{work()};
    for (const Tensors& arguments : runs) {
      const std::string overrun = describe_overrun(ending.address, arguments);
      if (overrun.empty()) continue;
      ending.failure += " on touching memory " + overrun;
      break;
    }
    return ending;
  }

  std::optional<Size> nearest_allowed(const Size& size) const {
    const std::vector<Size> sizes = nearby_sizes(algorithm_, schedule_, manifest_of(kernel_).signature, size);
    const auto search = [&] {
      for (const Size& nearby : sizes) {
        try {
          const Tensors inputs = inputs_at(nearby);
          for (const Kernel* kernel : {&kernel_, &reference_}) kernel->launch(prepare(*kernel, inputs));
        } catch (const Error& error) {
          if (error.kind() == Error::Kind::bad_input) continue;
        }
        return format_size(nearby);
      }
      return std::string();
    };
    const std::string found = contained_ ? run_contained(search, options_.seconds).result : search();
    return found.empty() ? std::nullopt : std::optional(parse_size(found));
  }

  Verdict run(const Size& size) {
    return run(format_size(size), [&] { return inputs_at(size); });
  }

  Verdict run(const std::string& size, const std::function<Tensors()>& make_inputs) {
    if (const auto known = find(size); known != trials_.end()) return known->result.verdict;
    Trial& trial = trials_.emplace_back(Trial{{.size = size}});
    SizeResult& result = trial.result;
    bool launched = false;
    try {
      trial.inputs = make_inputs();
      const Tensors prepared = prepare(kernel_, trial.inputs);
      const auto start = std::chrono::steady_clock::now();
      const Tensors arguments = against_guard_pages(reference_, prepare(reference_, trial.inputs), Edge::back);
      Ending ending = launch(reference_, {arguments}, /*contained=*/true, longest_reference_seconds);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      const char* subject = "the reference";
      if (ending.failure.empty()) {
        trial.expected = outputs_in(arguments);
        trial.runs = {prepared};
        if (kernel_.device() == Device::cpu) trial.runs = {against_guard_pages(kernel_, prepared, Edge::front)};
        if (target_.api() == Target::Api::cpu) trial.runs.push_back(against_guard_pages(kernel_, prepared, Edge::back));
        launched = true;
        subject = "the kernel";
        // A kernel remembers that it has fallen back, so each size in this process loads its own.
        ending = launch(contained_ ? kernel_ : compile(algorithm_, schedule_, target_), trial.runs, contained_,
                        options_.seconds + static_cast<int>(200 * taken.count()));
      }
      result.guarded = !ending.result.empty();
      hung_ |= ending.hung;
      if (ending.failure.empty()) return result.verdict;
      result.detail = fmt::format("{} {}", subject, ending.failure);
      return result.verdict = Verdict::fails;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::bad_input && (!launched || error.kind() == Error::Kind::no_gpu)) throw;
      result.detail = error.what();
      return result.verdict = !launched || error.code() == Error::rejected_size ? Verdict::skipped : Verdict::fails;
    }
  }

  CheckResult judge() {
    // The few terms of a small output may cancel, so its own RMS says little of their size.
    std::map<std::string, double> scales;
    for (const Trial& trial : trials_) {
      for (const auto& [name, tensor] : trial.expected) scales[name] = std::max(scales[name], root_mean_square(tensor));
    }
    CheckResult check{.epsilon = manifest_of(kernel_).epsilon};
    for (Trial& trial : trials_) {
      std::vector<Difference> wrong;
      for (const Tensors& arguments : trial.result.verdict == Verdict::agrees ? trial.runs : std::vector<Tensors>()) {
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
        const auto arguments_for = [&](const Kernel& kernel) { return prepare(kernel, trial.inputs); };
        const auto traced = first_difference(algorithm_, schedule_, target_, arguments_for, check.epsilon);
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
  const Kernel reference_ = compile_reference(algorithm_);
  /// Choosing a CUDA target, or loading its kernel, opens the driver.
  const bool contained_ = target_.api() != Target::Api::cuda && child_can_use(target_.api());
  bool searching_ = true;  ///< Until a search for a nearby size has found none.
  bool hung_ = false;      ///< Each further size would wait as long.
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
