#pragma once

#include <weft/algorithm.h>
#include <weft/kernel.h>

#include <functional>

namespace weft::bench {

/// Whose thread pool and allocator a kernel uses.
enum class Runtime { halide, weft };

/// Compiles a generator under its own schedule with Halide alone, ahead of time and for the CPU. The result runs it on
/// arguments that were prepared for `like`, and throws if it fails.
std::function<void(const Tensors&)> compile_with_plain_halide(const Algorithm& algorithm, const Kernel& like,
                                                              Runtime runtime);

}  // namespace weft::bench
