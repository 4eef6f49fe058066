#include "dsl/tools/tune/bench.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/blank_output.h"
#include "dsl/tools/tune/space.h"
#include "dsl/tools/tune/views.h"
#include "runtime/cache/cache.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft::tune {
namespace {

std::string hash_of(const Tensor& tensor) {
  const Tensor whole = elements_spanned(tensor) == tensor.size() ? tensor : tensor.dense();
  return fmt::format("{} {}", content_hash({whole.data<char>(), whole.bytes()}), whole.strides());
}

/// Some positions along one axis.
struct Crop {
  int axis = -1;  ///< With none, it is the whole tensor.
  std::int64_t start = 0, count = 0;

  Tensor of(const Tensor& tensor) const { return axis < 0 ? tensor : tensor.slice(axis, start, count); }
};

/// Both ends of the outermost long axis, since most faults show at edges and in tails.
std::vector<Crop> crops_of(const Tensor& tensor) {
  constexpr std::int64_t elements = 1 << 17;
  int axis = -1;
  for (int each = 0; each < tensor.rank() && tensor.size() > 4 * elements; ++each) {
    if (tensor.shape()[each] >= 16 && (axis < 0 || tensor.strides()[each] > tensor.strides()[axis])) axis = each;
  }
  if (axis < 0) return {Crop()};
  const std::int64_t extent = tensor.shape()[axis],
                     count = std::max<std::int64_t>(2, elements * extent / tensor.size());
  return {{axis, 0, count}, {axis, extent - count, count}};
}

/// The samples of one schedule, by call.
class Samples {
 public:
  /// Returns the geometric mean of one more for each call.
  double take(const std::vector<Sampler>& samplers) {
    samples_.resize(samplers.size());
    std::vector<double> latest;
    for (std::size_t i = 0; i < samplers.size(); ++i) samples_[i].push_back(latest.emplace_back(samplers[i]()));
    return geometric_mean(latest);
  }

  void give_to(Trial& trial) const {
    trial.times.clear();
    for (const std::vector<double>& own : samples_) trial.times.push_back(summarise(own).seconds);
    trial.seconds = geometric_mean(trial.times);
  }

 private:
  std::vector<std::vector<double>> samples_;
};

}  // namespace

Bench::Bench(Task task) : task_(std::move(task)) {
  for (const Tensors& call : task_.calls()) stands_.emplace_back(task_, call);
}

void Bench::expect(const std::vector<Tensors>& outputs) {
  expected_ = outputs;
  scales_.resize(outputs.size());
  for (std::size_t call = 0; call < outputs.size(); ++call) {
    for (const auto& [name, tensor] : outputs[call]) scales_[call][name] = root_mean_square(tensor);
  }
}

Kernel Bench::load(const std::string& text) const {
  Kernel kernel = compile(task_.algorithm, task_.evaluate(text), task_.target);
  if (task_.premises.is_step && task_.target.api() == Target::Api::cuda && kernel.device() != Device::cuda)
    fail(Error::bad_schedule, "it computes on the CPU, but the graph's tensors are on the GPU");
  return kernel;
}

/// A kernel remembers that it has fallen back to its guarded variant, so each call loads its own.
Bench::Samplers Bench::samplers_of(const std::string& text) {
  Samplers samplers;
  for (Stand& stand : stands_) samplers.push_back(stand.sampler(load(text)));
  return samplers;
}

/// The first element that is off, in words. Most candidates give bits that have passed before, which a hash shows.
std::string Bench::first_mismatch(const Trial& trial, std::size_t call, bool in_full) {
  const Kernel kernel = load(trial.schedule);
  const Tensors arguments = stands_[call].prepare(kernel);
  const bool is_whole = in_full || has_undefined_output(task_.algorithm);
  const auto crops = [&](const std::string& name) {
    return is_whole ? std::vector{Crop()} : crops_of(arguments.at(name));
  };
  for (const auto& [name, expected] : expected_[call]) {
    for (const Crop& crop : crops(name)) blank_output(task_.algorithm, crop.of(arguments.at(name)));
  }
  kernel.launch(arguments);
  const bool by_row = errs_by_row(task_.evaluate(trial.schedule));
  for (const auto& [name, expected] : expected_[call]) {
    const double epsilon = epsilon_of_output(task_.algorithm, name, manifest_of(kernel).epsilon);
    for (const Crop& crop : crops(name)) {
      const Tensor actual = crop.of(arguments.at(name)).to(Device::cpu);
      const std::string key =
          fmt::format("{} {} {} {} {} {}", call, name, crop.start, epsilon, by_row, hash_of(actual));
      if (passed_.contains(key)) continue;
      if (auto off = compare_tensors(actual, crop.of(expected), epsilon, scales_[call][name], by_row).mismatch) {
        if (crop.axis >= 0) off->index[crop.axis] += crop.start;
        return fmt::format("{}[{}] is {}, and the reference's is {}", name, fmt::join(off->index, ", "), off->actual,
                           off->expected);
      }
      passed_.insert(key);
    }
  }
  return "";
}

Trial Bench::verify(Trial trial, bool in_full) {
  for (std::size_t call = 0; call < expected_.size(); ++call) {
    trial.detail = first_mismatch(trial, call, in_full);
    if (trial.detail.empty()) continue;
    trial.verdict = uses_fast_math(task_.evaluate(trial.schedule)) ? Verdict::inexact : Verdict::wrong;
    break;
  }
  return trial;
}

/// The nearer a candidate comes to the best, the more samples it gets.
void Bench::time(Trial& trial, const std::optional<Trial>& best) {
  if (best && (rival_text_ != best->schedule || rival_.empty())) rival_ = samplers_of(rival_text_ = best->schedule);
  const Samplers samplers = samplers_of(trial.schedule);
  Samples own, rivals;
  std::vector<double> ratios;
  // A CPU's first samples can be twice too slow for some milliseconds, so no verdict rests on less than this.
  const double settling = task_.target.api() == Target::Api::cpu ? 0.02 : 0;
  const Clock::time_point start = Clock::now();
  for (bool goes_on = true; goes_on;) {
    const double seconds = own.take(samplers);
    const bool is_hopeless = best && ratios.empty() && seconds > std::max(2 * best->seconds, settling);
    ratios.push_back(!best ? 1 : seconds / (is_hopeless ? best->seconds : rivals.take(rival_)));
    const double ratio = summarise(ratios).seconds;
    const std::size_t rounds = ratio > 1.25 ? 1 : ratio > 1.05 ? 2 : ratio >= 1 ? 3 : 5;
    const double wanted = settling + (ratio > 1.25 ? 0.002 : ratio > 1.05 ? 0.01 : ratio >= 1 ? 0.025 : 0.06);
    const double taken = seconds_since(start);
    goes_on = (ratios.size() < rounds || taken < wanted) && ratios.size() < 40 && (ratios.size() < 2 || taken < 0.4);
  }
  own.give_to(trial);
  trial.score = best ? best->score * summarise(ratios).seconds : trial.seconds;
}

Trial Bench::examine(Trial trial, const std::optional<Trial>& best) {
  trial.verdict = Verdict::timed;
  trial = verify(trial, /*in_full=*/false);
  if (trial.verdict != Verdict::timed) return trial;
  time(trial, best);
  return !best || trial.score < best->score ? verify(trial, /*in_full=*/true) : trial;
}

std::vector<Trial> Bench::race(std::vector<Trial> trials, double seconds) {
  const Clock::time_point start = Clock::now();
  std::vector<Samplers> samplers;
  samplers.reserve(trials.size());
  for (const Trial& trial : trials) samplers.push_back(samplers_of(trial.schedule));
  std::vector<Samples> samples(trials.size());
  // Each round starts one further on, since a kernel's time depends a little on the one before it.
  for (std::size_t round = 0; round < 2 || seconds_since(start) * (1 + 1.0 / (round + 1)) < seconds; ++round) {
    for (std::size_t turn = 0; turn < trials.size(); ++turn) {
      const std::size_t i = (round + turn) % trials.size();
      samples[i].take(samplers[i]);
    }
  }
  for (std::size_t i = 0; i < trials.size(); ++i) samples[i].give_to(trials[i]);
  return trials;
}

}  // namespace weft::tune
