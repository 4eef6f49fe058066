#pragma once

#include <weft/device.h>

#include <functional>
#include <memory>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/memory.h"

namespace weft::cuda {

/// A stream that can be captured, as the default one cannot. Work in the default stream, such as a Tensor's copies,
/// is ordered with work in this one.
class OwnedStream {
 public:
  OwnedStream();

  Stream get() const { return stream_.get(); }

 private:
  std::shared_ptr<void> stream_;
};

/// Work that is recorded once, with its addresses, and queued again as a whole.
class CapturedGraph {
 public:
  /// Runs `work` once to warm it up, then captures `repeats` calls of it. Its buffers and the stream, which cannot be
  /// the default one, must outlive the graph.
  CapturedGraph(const std::function<void(Stream)>& work, Stream stream, int repeats = 1);

  /// Queues the work in the stream, and does not wait.
  void replay() const;

 private:
  Stream stream_;
  std::shared_ptr<GraphExecTag> executable_;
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
  std::shared_ptr<EventTag> start_;
  std::shared_ptr<EventTag> stop_;
  CapturedGraph graph_;
};

}  // namespace weft::cuda
