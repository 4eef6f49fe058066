#pragma once

#include <weft/algorithm.h>
#include <weft/kernel.h>

#include <functional>

namespace weft::bench {

/// Whose thread pool, allocator and GPU context a kernel uses.
enum class Runtime { halide, weft };

/// One way to run a pipeline on fixed arguments. Each function throws if it fails.
struct Side {
  std::function<void()> launch;
  std::function<void()> wait = [] {};
  /// Brings the outputs into the arguments, if the side computes them elsewhere.
  std::function<void()> deliver = [] {};
};

/// Compiles a generator under its own schedule with Halide alone, ahead of time, to run on arguments that were
/// prepared for `like`.
Side compile_with_plain_halide(const Algorithm& algorithm, const Kernel& like, const Tensors& arguments,
                               Runtime runtime);

}  // namespace weft::bench
