#include "runtime/cuda/graph.h"

#include "runtime/cuda/pool.h"
#include "runtime/support/fail.h"

namespace weft {
namespace cuda {
namespace {

/// Owns a handle, which the given function of the driver destroys.
template <class Tag>
std::shared_ptr<Tag> own(Tag* handle, Function<Tag*> Driver::* destroy) {
  return {handle, [destroy](Tag* dying) { clean_up([&](const Driver& api) { (api.*destroy)(dying); }); }};
}

std::shared_ptr<EventTag> make_event() {
  Event event = nullptr;
  driver().event_create(&event, 0);
  return own(event, &Driver::event_destroy);
}

std::shared_ptr<GraphTag> capture(const std::function<void(Stream)>& work, int repeats, Stream stream) {
  Graph graph = nullptr;
  driver().begin_capture(stream, CaptureMode::thread_local_only);
  try {
    for (int i = 0; i < repeats; ++i) work(stream);
  } catch (...) {
    clean_up([&](const Driver& api) {
      api.end_capture(stream, &graph);
      api.graph_destroy(graph);
    });
    throw;
  }
  driver().end_capture(stream, &graph);
  return own(graph, &Driver::graph_destroy);
}

}  // namespace

GraphTimer::GraphTimer(const std::function<void(Stream)>& work, int repeats)
    : repeats_(repeats), start_(make_event()), stop_(make_event()), graph_(work, stream_.get(), repeats) {
  seconds();  // The first launch also uploads the graph.
}

double GraphTimer::seconds() {
  const Driver& api = driver();
  api.event_record(start_.get(), stream_.get());
  graph_.replay();
  api.event_record(stop_.get(), stream_.get());
  api.event_synchronize(stop_.get());
  float milliseconds = 0;
  api.event_elapsed_time(&milliseconds, start_.get(), stop_.get());
  return milliseconds * 1e-3 / repeats_;
}

}  // namespace cuda

OwnedStream::OwnedStream() {
  Stream stream = nullptr;
  cuda::driver().stream_create(&stream, 0);
  stream_.reset(stream, [](Stream dying) {
    cuda::clean_up([&](const cuda::Driver&) { cuda::share_idle_blocks(dying); });
    cuda::clean_up([&](const cuda::Driver& api) { api.stream_destroy(dying); });
  });
}

CapturedGraph::CapturedGraph(const std::function<void(Stream)>& work, Stream stream, int repeats) : stream_(stream) {
  if (repeats < 1) fail("a captured graph needs at least 1 repeat, not {}", repeats);
  work(stream);
  cuda::share_idle_blocks(stream);  // So that the graph takes over the warm-up's scratch memory.
  cuda::GraphExec executable = nullptr;
  cuda::driver().graph_instantiate(&executable, cuda::capture(work, repeats, stream).get(), 0);
  executable_ = cuda::own(executable, &cuda::Driver::graph_exec_destroy);
}

void CapturedGraph::replay() const {
  cuda::driver().graph_launch(static_cast<cuda::GraphExec>(executable_.get()), stream_);
}

void queue_upload(const Tensor& to, const Tensor& from, Stream stream) {
  if (to.device() != Device::cuda || from.device() != Device::cpu || !to.is_dense() || !from.is_dense() ||
      to.type() != from.type() || to.shape() != from.shape()) {
    throw Error(Error::bad_tensor, fmt::format("cannot upload {} to {}", describe(from), describe(to)),
                "give a dense tensor on the CPU, and one like it on the GPU");
  }
  cuda::queue_upload(to.data(), from.data(), from.bytes(), stream);
}

}  // namespace weft
