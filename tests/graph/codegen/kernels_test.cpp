#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/functional.h>

#include <cmath>
#include <cstdlib>
#include <limits>

#include "apps/examples/llama_layer/llama_layer.h"
#include "dsl/graph/codegen/plan.h"
#include "dsl/tools/measure/agreement.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {
namespace {

using doctest::test_suite;
using Values = std::vector<Value>;

const std::vector<DType> floats = {DType::f32, DType::bf16, DType::f64, DType::f16};
const std::vector<std::string> one_of_each = {"silu_mul", "add_rms_norm", "softmax", "columns", "dense_layer"};

int setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : usual;
}

int first_seed() { return setting("WEFT_FUZZ_SEED", 100); }
int graph_count() { return setting("WEFT_FUZZ_COUNT", 40); }

void check_same_bits(const Graph& graph) {
  const Tensors inputs = random_inputs(graph, 1);
  const Tensors apart = compile(graph, {.enable_fusion = false, .passes = {}}).run(inputs);
  for (const auto& [name, fused] : compile(graph, {.passes = {}}).run(inputs)) {
    CHECK_FALSE(compare_tensors(fused, apart.at(name), 0).mismatch);
  }
}

/// With symbols, a kernel may come to need its guarded variant.
void compile_for_cuda(const Graph& graph, bool fast_math) {
  const Target cuda("cuda", "sm_90a");
  for (const fusion::Group& group : fusion::plan_graph(graph, {cuda, true, fast_math}).groups) {
    INFO(group.schedule);
    const auto check = [&] {
      const Kernel kernel = compile(*group.algorithm, ScheduleFile::parse(group.schedule), cuda);
      CHECK(kernel.device() == Device::cuda);
      if (group.kind == "matmul" && !group.bytes_moved.constant()) compile_guarded_variant(kernel);
    };
    CHECK_NOTHROW(check());
  }
}

void compile_for_cuda(DType type, bool fast_math, const std::vector<std::string>& names) {
  for (const std::string& name : names) compile_for_cuda(graph_of(fusion_case(name).model, type), fast_math);
}

TEST_CASE("every case agrees with the interpreter" * test_suite("cpu")) { check_cases(DType::f32, {}); }

TEST_CASE("and so they do in other types, and with fast math" * test_suite("cpu")) {
  check_cases(DType::bf16, {.fast_math = true}, one_of_each);
  check_cases(DType::f32, {.fast_math = true}, {"long_rows", "one_query"});
  check_cases(DType::f64, {}, {"broadcast", "layer_norm"});
}

TEST_CASE("fused and op by op give the same bits" * test_suite("cpu")) {
  for (const char* name : {"silu_mul", "add_rms_norm", "statistics", "swiglu", "long_rows"}) {
    CAPTURE(name);
    check_same_bits(graph_of(fusion_case(name).model, DType::f16));
  }
}

TEST_CASE("a concatenation's parts may end anywhere in a vector" * test_suite("cpu")) {
  for (const int axis : {0, 1}) {
    for (const Dim& varying : {Dim(37), Dim("n")}) {
      const Graph graph = graph_of([&](Inputs& in) -> Values {
        Values parts;
        for (const Dim& extent : {Dim(3), Dim(64), varying, Dim(1), Dim(21)})
          parts.push_back(in(axis == 0 ? Dims{extent, 19} : Dims{5, extent}));
        return {relu(concat(parts, axis))};
      });
      const Tensors inputs = random_inputs(graph, 1);
      CHECK_FALSE(compare_tensors(compile(graph).run(inputs).at("y0"), interpret(graph, inputs).at("y0"), 0).mismatch);
    }
  }
}

TEST_CASE("a row of 300s in f16 normalises to 1" * test_suite("cpu")) {
  const Tensor x(DType::f16, {2, 512});
  for (std::int64_t i = 0; i < x.size(); ++i) x.set({i / 512, i % 512}, 300);
  const Graph graph = graph_of([](Inputs& in) -> Values { return {rms_norm(in({2, 512}))}; }, DType::f16);
  CHECK(compile(graph).run({{"x0", x}}).at("y0").get({1, 511}) == 1);
}

TEST_CASE("a long sum keeps counting, whatever its axes" * test_suite("cpu")) {
  const Tensor tenth(DType::f32, {1, 1});
  tenth.set({0, 0}, 0.1);
  const Tensor x = Tensor::wrap(tenth.data(), DType::f32, {1000003, 2}, {0, 0});
  for (const Dim& rows : {Dim("n"), Dim(1000003)}) {
    const Graph graph = graph_of([&](Inputs& in) -> Values {
      const Value all = in({rows, 2});
      return {mean(all), mean(all, {0})};
    });
    const Tensors means = compile(graph).run({{"x0", x}});
    CHECK(means.at("y0").get({}) == 0.1F);
    CHECK(means.at("y1").get({1}) == 0.1F);
  }
}

TEST_CASE("infinities, NaN, -0 and the ends of i32 come out as in the interpreter" * test_suite("cpu")) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> odd = {0, -0.0, 1, -2.5, 3e9, -3e9, 100, -100, infinity, -infinity, NAN};
  const auto count = std::ssize(odd);
  const Tensor a(DType::f32, {count, count}), b(DType::f32, {count, count});
  for (std::int64_t i = 0; i < count * count; ++i) {
    a.set({i / count, i % count}, odd[i / count]);
    b.set({i / count, i % count}, odd[i % count]);
  }
  const Tensors inputs = {{"x0", a}, {"x1", b}};
  const Graph exact = graph_of([&](Inputs& in) -> Values {
    const Value x = in({count, count}), y = in({count, count});
    const Value whole = cast(x, DType::i32);
    return {-x, x / y, x * y, ne(x, y), le(x, y), whole, whole * whole - whole, cast(x, DType::boolean), sqrt(x)};
  });
  const Tensors expected = interpret(exact, inputs);
  for (const auto& [name, result] : compile(exact).run(inputs)) {
    INFO(std::string(name));
    CHECK_FALSE(compare_tensors(result, expected.at(name), 0).mismatch);
  }
  const Graph rounded = graph_of([&](Inputs& in) -> Values {
    const Value x = in({count, count}), y = in({count, count});
    const Value pairs = concat({reshape(x, {count * count, 1}), reshape(y, {count * count, 1})}, 1);
    const Value same = reshape(reshape(x, {count * count}), {count, count});
    return {x / same,
            x + y - same,
            softmax(reshape(x, {count, count, 1})),
            exp(x),
            erf(x),
            tanh(x),
            rsqrt(x),
            relu(x),
            silu(x),
            maximum(x, y),
            softmax(pairs),
            reduce_max(pairs, {1}),
            functional::log(x)};
  });
  for (const bool fast_math : {false, true}) {
    CAPTURE(fast_math);
    check_results(rounded, inputs, compile(rounded, {.fast_math = fast_math}).run(inputs));
  }
}

TEST_CASE("causal attention over one key takes whole blocks of queries" * test_suite("cpu")) {
  const auto over_one_key = [](std::int64_t queries) {
    return graph_of(
        [=](Inputs& in) -> Values { return {flash_attn(in({2, queries, 16}), in({2, 1, 16}), in({2, 1, 8}), true)}; });
  };
  check_graphs({{"16 queries", over_one_key(16)}}, {});
  check_graphs({{"48 queries", over_one_key(48)}}, {.fast_math = true});
}

TEST_CASE("the Llama layer and some random graphs agree with the interpreter" * test_suite("cpu")) {
  const llama::Config config;
  check_graphs({{"the layer", llama::trace_layer(config, llama::random_weights(config, 1))}}, {});
  check_random_graphs(0, 8, floats, {.passes = {}});
}

TEST_CASE("the GPU's schedules are right on OpenCL" * test_suite("opencl")) {
  check_cases(DType::f32, {.target = Target("opencl")},
              {"silu_mul", "siblings", "rope", "add_rms_norm", "softmax", "columns", "statistics", "dense_layer",
               "long_rows", "odd_attention"});
}

TEST_CASE("small neighbours of any ranks share a launch" * test_suite("opencl")) {
  const Graph graph = graph_of([](Inputs& in) -> Values {
    const Values parts = split(in({210}), 0, {30, 40, 140});
    return {exp(parts[0]), -reshape(parts[1], {5, 8}), relu(reshape(parts[2], {2, 5, 2, 7}))};
  });
  CHECK(fusion::plan_graph(graph, {Target("opencl")}).groups.size() == 1);
  const Graph shifted = graph_of([](Inputs& in) -> Values {
    const Value x = in({4, 8});
    return {exp(reshape(x, {4, 8, 1, 1})), -x};
  });
  check_graphs({{"neighbours", graph}, {"shifted", shifted}}, {.target = Target("opencl")});
}

std::vector<Graph> graphs_with_many_symbols() {
  const Dim a("a"), b("b"), n("n");
  const std::vector<Model> models = {
      [&](Inputs& in) -> Values { return {softmax(in({a, b, 2, a, b, n, 5}))}; },
      [&](Inputs& in) -> Values { return {softmax(in({a, b, n, 200}))}; },
      [&](Inputs& in) -> Values { return {matmul(in({a, b, n, 8}), in({8, 12}))}; },
      [&](Inputs& in) -> Values { return {matmul(in({b, 2, n, 8}), in({8, 64}))}; },
      [&](Inputs& in) -> Values { return {matmul(in({2, a, b, 64, 8}), in({8, 64}))}; },
  };
  std::vector<Graph> graphs;
  for (const Model& model : models) graphs.push_back(graph_of(model));
  return graphs;
}

TEST_CASE("rows and batches may have many symbols on OpenCL" * test_suite("opencl")) {
  for (const Graph& graph : graphs_with_many_symbols()) {
    INFO(to_string(graph));
    const Tensors inputs = random_inputs(graph, 1, {{"a", 2}, {"b", 3}, {"n", 67}});
    check_results(graph, inputs, compile(graph, {.target = Target("opencl")}).run(inputs));
  }
}

TEST_CASE("rows and batches may have many symbols on CUDA" * test_suite("cuda")) {
  for (const Graph& graph : graphs_with_many_symbols()) compile_for_cuda(graph, false);
}

TEST_CASE("they compile for CUDA, and leave nothing to the host" * test_suite("cuda")) {
  compile_for_cuda(DType::bf16, true, one_of_each);
  compile_for_cuda(DType::f64, false, {"scalar", "one_row", "lone_index", "symbolic_square"});
  compile_for_cuda(DType::f32, false, {"odd_attention"});
  compile_for_cuda(DType::bf16, true, {"odd_attention", "long_rows", "large_statistics", "one_filter"});
  const llama::Config config{.type = DType::f16};
  const Target cuda("cuda", "sm_90a");
  const Graph layer = run_passes(llama::trace_layer(config, llama::random_weights(config, 1)));
  for (const fusion::Group& group :
       fusion::plan_graph(run_pass("join_projections", layer, {}, cuda).graph, {cuda}).groups) {
    if (group.kind == "pointwise") CHECK_NOTHROW(compile(*group.algorithm, ScheduleFile::parse(group.schedule), cuda));
  }
}

const std::vector<std::string> windows_and_scans = {
    "padded",    "max_pool",        "symbolic_pool",     "argmax",   "symbolic_argmax",
    "cumsum",    "symbolic_cumsum", "other_scans",       "sorted",   "top_few",
    "scattered", "one_scattered",   "one_row_scattered", "looked_up"};

TEST_CASE("windows, positions and scans are right on OpenCL" * test_suite("opencl")) {
  check_cases(DType::f32, {.target = Target("opencl")}, windows_and_scans);
}

TEST_CASE("windows, positions and scans compile for CUDA" * test_suite("cuda")) {
  compile_for_cuda(DType::f16, false, windows_and_scans);
}

TEST_CASE("every case is right in every type" * test_suite("full")) {
  for (const DType type : {DType::f16, DType::f64}) check_cases(type, {});
  check_cases(DType::bf16, {.fast_math = true});
}

TEST_CASE("every case is right on OpenCL" * test_suite("full")) {
  check_cases(DType::f32, {.target = Target("opencl")});
}

TEST_CASE("every case compiles for CUDA" * test_suite("full")) {
  std::vector<std::string> names;
  for (const FusionCase& one : fusion_cases()) names.push_back(one.name);
  compile_for_cuda(DType::f32, false, names);
  compile_for_cuda(DType::bf16, true, names);
}

TEST_CASE("random graphs compile for CUDA" * test_suite("full")) {
  for (int i = 0, seed = first_seed(); i < graph_count() / 2; ++i, ++seed) {
    CAPTURE(seed);
    compile_for_cuda(random_graph(seed, {.type = floats[seed % 4], .symbolic = seed % 3 == 0}), seed % 5 < 2);
  }
}

TEST_CASE("many random graphs are right" * test_suite("full")) {
  const int seed = first_seed(), count = graph_count();
  check_random_graphs(seed, count, floats, {.passes = {}});
  check_random_graphs(seed + count, count / 2, floats, {.fast_math = true});
  check_random_graphs(seed, count / 4, {DType::f32}, {.target = Target("opencl")});
  for (int i = 0; i < count / 8; ++i) check_same_bits(random_graph(seed + i, {.type = floats[(seed + i) % 4]}));
}

}  // namespace
}  // namespace weft::test
