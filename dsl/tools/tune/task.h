#pragma once

#include <weft/compile.h>
#include <weft/tune.h>

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "dsl/kernel/autoschedule/outline.h"
#include "dsl/tools/explain/explain.h"

namespace weft::tune {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double geometric_mean(const std::vector<double>& values);

/// What kernels run on.
struct Processor {
  std::string name;  ///< As in "AMD EPYC, 8 threads" or "NVIDIA H100".
  Machine machine;
};

Processor find_processor(Target::Api api);

/// The calls that are to be made fast.
struct Task {
  Algorithm algorithm;
  Target target;
  /// On the CPU, with the scalars, and as `shape_only` any output whose size is free. An input that is `shape_only`
  /// stands for random elements, which lie at its strides if it has any.
  Tensors inputs;
  Processor processor;
  int interleaved_channels = 0;
  std::vector<Tensors> other_sizes;
  std::string sizes;  ///< As the user wrote them, for the file's comment.
  std::uint64_t seed = 1;

  /// The rest is for a graph's kernel.
  rules::Premises premises;
  std::vector<Tensors> cases;  ///< Its awkward sizes, which only the graph knows.
  /// The inputs that other kernels push out of the caches, and how many copies of them must take turns to imitate that.
  std::set<std::string> weights;
  int weight_copies = 1;

  /// `inputs`, and then `other_sizes`.
  std::vector<Tensors> calls() const;
  /// A call with random elements for its `shape_only` inputs.
  Tensors filled(const Tensors& call) const;
  /// The same task with only the shapes of its buffers, which is all that compiling needs.
  Task hollow() const;
  Problem problem(const Tensors& call) const;
  ScheduleContext context() const { return schedule_context(algorithm, target, {}, interleaved_channels); }
  Schedule evaluate(const std::string& text) const;
  /// The processor's name, with its instruction set.
  std::string hardware() const;
  /// As in "input f32[512, 512], gain 2".
  std::string describe_arguments() const;
  /// The best schedule under a comment that gives the machine, the sizes and the times.
  std::string file_of(const TuneResult& result) const;
};

}  // namespace weft::tune
