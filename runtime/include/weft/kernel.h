#pragma once

#include <weft/device.h>
#include <weft/tensor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace weft {

/// Arguments by name. A scalar is a tensor of rank 0 on the CPU.
using Tensors = std::map<std::string, Tensor>;

/// A buffer that `prepare` needs for an argument, on the device of the kernel or the program.
struct BufferRequest {
  enum class Contents { any, zeros, copy_of_given };

  const std::string& name;
  DType type;
  Shape shape;
  Shape strides;
  Contents contents;
};

/// Lets a framework supply those buffers from its own memory, and fill them in the stream of the launch.
using Allocator = std::function<Tensor(const BufferRequest& request)>;

/// A compiled pipeline, loaded and ready to call. Sizes are run-time values, and types are compiled in.
/// Copies share the code, and any number of threads may call it at once.
class Kernel {
 public:
  struct State;
  explicit Kernel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// Where `launch` expects its tensors.
  Device device() const;

  /// Checks the inputs, runs the pipeline and waits for its outputs, which it returns on `device()`.
  Tensors run(const Tensors& inputs) const;

  /// Returns all that `launch` needs. Tensors in `given` are checked, and copied only if their device or strides do
  /// not suit. Scalars that it lacks take their defaults, and outputs that it lacks are allocated.
  Tensors prepare(const Tensors& given) const;
  /// The same, but with no allocation, copy or wait of its own.
  Tensors prepare(const Tensors& given, const Allocator& allocator) const;

  /// Runs on prepared arguments. On a GPU the work goes to `stream`, and a warm call neither allocates nor waits, so
  /// it can be captured in a CUDA graph.
  void launch(const Tensors& arguments, Stream stream = nullptr) const;

  /// For Weft's own use.
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace weft
