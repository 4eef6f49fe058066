#pragma once

#include <weft/device.h>

#include <functional>
#include <memory>

#include "runtime/cuda/memory.h"

namespace weft::cuda {

/// A stream other than the default one, which cannot be captured.
class OwnedStream {
 public:
  OwnedStream();

  Stream get() const { return stream_.get(); }

 private:
  std::shared_ptr<void> stream_;
};

/// Times work on the GPU without the cost of launching it from the host.
class GraphTimer {
 public:
  /// Warms `work` up, then captures `repeats` calls of it in one CUDA graph. Its buffers must outlive the timer.
  GraphTimer(const std::function<void(Stream)>& work, int repeats);

  /// Replays the graph, and gives the time of one call.
  double seconds();

 private:
  OwnedStream stream_;
  int repeats_;
  std::shared_ptr<void> start_;
  std::shared_ptr<void> stop_;
  std::shared_ptr<void> executable_;
};

}  // namespace weft::cuda
