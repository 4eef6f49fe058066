#pragma once

#include <weft/device.h>
#include <weft/tensor.h>

#include <functional>
#include <memory>

namespace weft {

/// A CUDA stream that can be captured, as the default one cannot. Work in the default stream, such as a Tensor's
/// copies, is ordered with work in this one. Copies share the stream.
class OwnedStream {
 public:
  OwnedStream();

  Stream get() const { return stream_.get(); }

 private:
  std::shared_ptr<void> stream_;
};

/// A CUDA graph: launches that are recorded once, with their addresses, and queued again at the cost of one.
class CapturedGraph {
 public:
  /// Runs `work` once to warm it up, then captures `repeats` calls of it. Its buffers and the stream, which cannot be
  /// the default one, must outlive the graph.
  CapturedGraph(const std::function<void(Stream)>& work, Stream stream, int repeats = 1);

  /// Queues the work in the stream, and does not wait.
  void replay() const;

 private:
  Stream stream_;
  std::shared_ptr<void> executable_;
};

/// Queues a copy from the CPU to the GPU and does not wait, which suits the inputs of the next replay. The tensors are
/// dense, and have one type and shape. Unless the caller has pinned its memory, `from` may change once this returns.
void queue_upload(const Tensor& to, const Tensor& from, Stream stream);

}  // namespace weft
