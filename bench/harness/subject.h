#pragma once

#include <weft/compile.h>
#include <weft/timing.h>

#include <string>

#include "dsl/tools/measure/sizes.h"

namespace weft::bench {

/// Of the images' channels.
enum class Layout { planar, interleaved };

/// Weft's side of a case: a pipeline that has run once on seeded random inputs, so its outputs can be checked.
class Subject {
 public:
  /// Uses the schedule that WEFT_BENCH_SCHEDULE names, a file or a shipped variant, and otherwise the default.
  Subject(const std::string& pipeline, const Size& size, const GeneratorOptions& options = {},
          Layout layout = Layout::planar, const Tensors& scalars = {});

  /// An input or an output, on the kernel's device.
  const Tensor& operator[](const std::string& name) const { return arguments_.at(name); }

  Sampler sampler() const { return kernel_sampler(kernel_, arguments_); }
  /// Times a plain copy that moves as many bytes as the inputs and outputs hold.
  Sampler plain_copy() const;
  double flops() const { return product_flops(algorithm_, arguments_); }

  /// Throws unless the outputs agree with those of the reference kernel, as `weft compare` requires.
  void check_against_reference() const;

 private:
  Algorithm algorithm_;
  Tensors inputs_;
  Kernel kernel_;
  Tensors arguments_;
};

/// Throws unless the tensors agree to within `epsilon`, in the sense of `compare_tensors`.
void check_against(const std::string& peer, const Tensor& ours, const Tensor& theirs, double epsilon);

}  // namespace weft::bench
