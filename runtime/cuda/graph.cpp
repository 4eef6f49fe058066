#include "runtime/cuda/graph.h"

#include "runtime/cuda/pool.h"
#include "runtime/support/fail.h"

namespace weft::cuda {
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

OwnedStream::OwnedStream() {
  Stream stream = nullptr;
  driver().stream_create(&stream, 0);
  stream_.reset(stream, [](Stream dying) {
    clean_up([&](const Driver&) { share_idle_blocks(dying); });
    clean_up([&](const Driver& api) { api.stream_destroy(dying); });
  });
}

CapturedGraph::CapturedGraph(const std::function<void(Stream)>& work, Stream stream, int repeats) : stream_(stream) {
  if (repeats < 1) fail("a timed graph needs at least 1 repeat, not {}", repeats);
  work(stream);
  share_idle_blocks(stream);  // So that the graph takes over the warm-up's scratch memory.
  GraphExec executable = nullptr;
  driver().graph_instantiate(&executable, capture(work, repeats, stream).get(), 0);
  executable_ = own(executable, &Driver::graph_exec_destroy);
}

void CapturedGraph::replay() const { driver().graph_launch(executable_.get(), stream_); }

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

}  // namespace weft::cuda
