#include <doctest/doctest.h>
#include <weft/error.h>

#include <algorithm>
#include <latch>
#include <thread>

#include "runtime/io/file.h"
#include "tests/graph/dispatch/support.h"
#include "tests/support/graphs/random_graph.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

void check_counts(const CacheStats& stats, std::size_t size, std::uint64_t hits, std::uint64_t misses) {
  CHECK(stats.size == size);
  CHECK(stats.keys.size() == size);
  CHECK(stats.hits == hits);
  CHECK(stats.misses == misses);
}

/// Collects what a dispatcher logs.
struct Logged {
  Logged() {
    options.log = [this](const std::string& line) { log += line + "\n"; };
  }

  std::string log;
  DispatchOptions options;
  const Graph graph = chain_graph();
  const Tensors inputs = chain_inputs();
};

/// A graph that needs no kernel.
Graph transposition() {
  return Graph({.inputs = {{"a"}, {"b"}}, .nodes = {{"transpose", {"a"}, {"y"}}}, .outputs = {"y"}});
}

TEST_CASE_FIXTURE(Logged, "the key ignores names and order, and covers types and fixed shapes") {
  Dispatcher dispatcher(options);
  check_outputs(dispatcher.dispatch(graph, inputs), graph, inputs);
  GraphParts other = chain_graph({}, "renamed").parts();
  std::ranges::reverse(other.nodes);
  std::ranges::reverse(other.inputs);
  check_outputs(dispatcher.dispatch(Graph(other), inputs), graph, inputs);
  check_counts(dispatcher.cache_stats(), 1, 1, 1);

  for (const Tensors& different : {chain_inputs({19, 5}), chain_inputs({5, 19}, DType::f64)}) {
    check_outputs(dispatcher.dispatch(graph, different), graph, different);
  }
  check_counts(dispatcher.cache_stats(), 3, 1, 3);
  dispatcher.clear_cache();
  check_counts(dispatcher.cache_stats(), 0, 0, 0);
  CHECK(log.empty());
}

TEST_CASE("graphs that differ only in a weight do not share a program") {
  Dispatcher dispatcher;
  const Tensors inputs = {{"x", Tensor::random(DType::f32, {3, 4}, 9)}};
  for (const int seed : {1, 2, 1}) {
    const Graph graph({.inputs = {{"x"}},
                       .params = {{"w", Tensor::random(DType::f32, {3, 4}, seed)}},
                       .nodes = {{"add", {"x", "w"}, {"y"}}},
                       .outputs = {"y"}});
    check_outputs(dispatcher.dispatch(graph, inputs), graph, inputs);
  }
  check_counts(dispatcher.cache_stats(), 2, 1, 2);
}

TEST_CASE_FIXTURE(Logged, "symbolic shapes share an entry, and the heuristic sees each once") {
  std::vector<std::int64_t> seen;
  options.debug = true;
  options.heuristic = [&](const Graph&, const DimValues& dims) {
    seen.push_back(dims.at("n"));
    return dims.at("n") > 2 ? FusionDecision{true, "it is large"} : FusionDecision{false, "it is small"};
  };
  Dispatcher dispatcher(options);
  const Graph symbolic = chain_graph(Dims{Dim("n"), 19});
  for (const std::int64_t n : {7, 1, 9, 7, 2}) {
    const Tensors sized = chain_inputs({n, 19});
    check_outputs(dispatcher.dispatch(symbolic, sized), symbolic, sized);
  }
  CHECK(seen == std::vector<std::int64_t>{7, 1, 9, 2});
  check_counts(dispatcher.cache_stats(), 1, 3, 2);
  CHECK(contains(log, "fused, since it is large; 1 kernel; cache miss"));
  CHECK(contains(log, "op by op, since it is small; 3 kernels; cache hit"));
}

TEST_CASE("the default heuristic fuses where one op reads another") {
  const FusionDecision chain = default_heuristic(chain_graph(Dims{Dim("n"), 19}), {{"n", 10}});
  CHECK(chain.fuse);
  CHECK(contains(chain.reason, "1520 bytes"));
  CHECK_FALSE(default_heuristic(transposition().typed_for(chain_inputs()), {}).fuse);
}

TEST_CASE_FIXTURE(Logged, "fusion and the cache can be turned off") {
  options.enable_fusion = options.enable_cache = false;
  Dispatcher dispatcher(options);
  check_outputs(dispatcher.dispatch(graph, inputs), graph, inputs);
  CHECK(dispatcher.program_for(graph, inputs).kernel_count() == 3);
  check_counts(dispatcher.cache_stats(), 0, 0, 2);
}

TEST_CASE("the least recently used entry goes") {
  Dispatcher dispatcher({.cache_capacity = 2});
  for (const std::int64_t rows : {1, 2, 1, 3, 1}) dispatcher.dispatch(transposition(), chain_inputs({rows, 2}));
  check_counts(dispatcher.cache_stats(), 2, 2, 3);
  dispatcher.dispatch(transposition(), chain_inputs({2, 2}));
  check_counts(dispatcher.cache_stats(), 2, 2, 4);
}

TEST_CASE_FIXTURE(Logged, "a failed compile falls back to the ops one by one, or is thrown") {
  const TempDir folder;
  options.schedules = folder.path();
  compile(graph.typed_for(inputs), options);
  const std::filesystem::path file = schedule_files(folder.path()).at(0);
  write_file(file, "no_such_func.compute_root();\n");

  Dispatcher lenient(options);
  check_outputs(lenient.dispatch(graph, inputs), graph, inputs);
  CHECK(contains(log, file.string() + ":1:1"));
  log.clear();
  CHECK(lenient.program_for(graph, inputs).kernel_count() == 3);
  CHECK(log.empty());

  options.fallback_on_error = false;
  Dispatcher strict(options);
  CHECK(contains(error_of([&] { strict.dispatch(graph, inputs); }), file.string() + ":1:1"));
  check_counts(strict.cache_stats(), 0, 0, 0);
  std::filesystem::remove(file);
  CHECK(strict.program_for(graph, inputs).kernel_count() == 1);
}

TEST_CASE_FIXTURE(Logged, "the caller's mistakes are thrown, though there is a fallback") {
  Dispatcher dispatcher(options);
  const Tensors mismatched = {{"a", inputs.at("a")}, {"b", Tensor::random(DType::f32, {5, 18}, 1)}};
  CHECK(contains(error_of([&] { dispatcher.dispatch(graph, mismatched); }), "t0"));
  CHECK(contains(error_of([&] { dispatcher.dispatch(graph, {{"a", inputs.at("a")}}); }), "is missing"));
  options.passes = {"no_such_pass"};
  CHECK(contains(error_of([&] { Dispatcher(options).dispatch(graph, inputs); }), "no_such_pass"));
  check_counts(dispatcher.cache_stats(), 0, 0, 0);
  CHECK(log.empty());
}

TEST_CASE("racing threads compile once, and survive a clear") {
  constexpr int threads = 8;
  const Graph graph = chain_graph(Dims{Dim("n"), 19});
  Dispatcher dispatcher;
  for (const bool clears : {false, true}) {
    std::vector<Tensors> results(threads);
    {
      std::latch start(threads);
      std::vector<std::jthread> racers;
      racers.reserve(threads);
      for (int i = 0; i < threads; ++i) {
        racers.emplace_back([&, i] {
          start.arrive_and_wait();
          for (int call = 0; call < 20; ++call) {
            results[i] = dispatcher.dispatch(graph, chain_inputs({1 + (i + call) % 20, 19}));
            if (clears && call == 2 * i) dispatcher.clear_cache();
          }
        });
      }
    }
    for (int i = 0; i < threads; ++i) check_outputs(results[i], graph, chain_inputs({1 + (i + 19) % 20, 19}));
    if (!clears) check_counts(dispatcher.cache_stats(), 1, 20 * threads - 1, 1);
  }
}

TEST_CASE("the graph fuses around a user's op, whose errors reach the caller") {
  const auto infer = [](const std::vector<TensorType>& inputs, const Attributes&) { return std::vector(2, inputs[0]); };
  const auto run = [](const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes& attrs) {
    const auto step = static_cast<float>(std::get<double>(attrs.at("step")));
    if (step < 0) throw Error("the step is negative");
    for (std::int64_t i = 0; i < inputs[0].size(); ++i) {
      outputs[0].data<float>()[i] = inputs[0].data<float>()[i] - step;
      outputs[1].data<float>()[i] = inputs[0].data<float>()[i] + step;
    }
  };
  register_op("neighbours", {infer, run});
  const auto graph_with = [](double step) {
    GraphParts parts = chain_graph().parts();
    parts.nodes.insert(parts.nodes.end(), {{"neighbours", {"y"}, {"low", "high"}, {{"step", step}}},
                                           {"mul", {"low", "high"}, {"both"}},
                                           {"neg", {"both"}, {"z"}}});
    parts.outputs = {"z", "high"};
    return Graph(parts);
  };
  const Tensors inputs = chain_inputs();
  clear_cache();
  check_outputs(dispatch(graph_with(0.5), inputs), graph_with(0.5), inputs);
  CHECK(compile(graph_with(0.5).typed_for(inputs)).kernel_count() == 2);
  CHECK(contains(error_of([&] { dispatch(graph_with(-1), inputs); }), "the step is negative"));
  check_counts(cache_stats(), 2, 0, 2);
}

TEST_CASE("fused and op by op, a random graph gives the interpreter's results") {
  const Graph graph = random_graph(1, {.nodes = 8, .symbolic = true});
  for (const bool fuse : {true, false}) {
    DispatchOptions options{.fallback_on_error = false};
    options.enable_fusion = fuse;
    Dispatcher dispatcher(options);
    for (const std::int64_t n : {3, 17}) {
      const Tensors inputs = random_inputs(graph, 1, {{"n", n}});
      check_outputs(dispatcher.dispatch(graph, inputs), graph, inputs, 1e-4);
    }
  }
}

}  // namespace
}  // namespace weft::test
