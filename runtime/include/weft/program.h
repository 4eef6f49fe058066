#pragma once

#include <weft/kernel.h>

#include <memory>

namespace weft {

/// A compiled graph: calls of kernels, and a plan for the memory between them. Symbolic dimensions take their values
/// from the inputs of each call. Copies share the code, and any number of threads may call it at once.
class Program {
 public:
  struct State;
  explicit Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// Where `launch` expects its tensors.
  Device device() const;

  /// How many kernels a call launches. Views, users' ops and copies of outputs are not among them.
  int kernel_count() const;

  /// Takes inputs on any device and with any strides, runs, and waits. The outputs are on `device()`, are dense, and
  /// share memory with nothing else.
  Tensors run(const Tensors& inputs) const;

  /// Returns all that `launch` needs. Inputs are checked, and copied unless they are dense, aligned and on `device()`.
  /// Outputs that `given` lacks are allocated. An output that has an input's name is that input.
  Tensors prepare(const Tensors& given) const;
  /// The same, but with no allocation, copy or wait of its own. A state that would need a copy is refused.
  Tensors prepare(const Tensors& given, const Allocator& allocator) const;

  /// Runs on prepared arguments. On a GPU the work goes to `stream`, and a warm call neither allocates nor waits, so
  /// it can be captured in a CUDA graph.
  void launch(const Tensors& arguments, Stream stream = nullptr) const;

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace weft
