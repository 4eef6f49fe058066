#pragma once

#include <weft/kernel.h>

#include <map>
#include <string>

namespace weft::test {

/// One call of the pipeline conv2d.
struct Convolution {
  Shape input, filter;  ///< N×H×W×C and K×R×S×(C/groups).
  int stride = 1, pad = 0, dilation = 1;
  bool relu = false;

  std::map<std::string, std::string> params() const;
  Tensors seeded_inputs(DType type) const;
  /// By plain loops in f64, which share no code with the generator.
  Tensor reference(const Tensors& inputs) const;
  /// Runs a kernel that has these `params` on seeded inputs, and checks its output.
  void check(const Kernel& kernel, DType type) const;
};

}  // namespace weft::test
