#pragma once

#include <weft/timing.h>

#include "dsl/tools/tune/task.h"

namespace weft::tune {

/// The memory of one call, on which kernel after kernel runs, so that each meets the same cache misses.
class Stand {
 public:
  Stand(const Task& task, const Tensors& call) : task_(task), given_(task.filled(call)) {}

  Tensors prepare(const Kernel& kernel);
  /// Launches the kernel once, and returns what times it as it will be run.
  Sampler sampler(const Kernel& kernel);

 private:
  const Task& task_;
  Tensors given_;
  Tensors outputs_;
  std::vector<Tensors> weights_;  ///< The further copies.
};

}  // namespace weft::tune
