#pragma once

#include <weft/cuda_graph.h>

#include <functional>
#include <memory>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/memory.h"

namespace weft::cuda {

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
  std::shared_ptr<EventTag> start_;
  std::shared_ptr<EventTag> stop_;
  CapturedGraph graph_;
};

}  // namespace weft::cuda
