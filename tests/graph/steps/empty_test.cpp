#include <weft/tensor_io.h>

#include "tests/graph/ir/helpers.h"
#include "tests/graph/steps/runners.h"

namespace weft::test {
namespace {

const Dim n("n");

Value empty(Shape shape, DType type = DType::f32) { return Tensor(type, std::move(shape)); }

TEST_CASE("ops on empty values give NumPy's results") {
  const auto values = [](const Value& value) { return values_of(value.tensor()); };
  const Value x = make_tensor(DType::f32, {2, 2}, {1, 2, 3, 4});
  CHECK(exp(empty({0, 3})).shape() == Dims{0, 3});
  CHECK((empty({0, 1}) + empty({3})).shape() == Dims{0, 3});
  CHECK(values(sum(empty({2, 0}), {1})) == Values{0, 0});
  CHECK(values(sum(empty({0}, DType::i8))) == Values{0});
  CHECK(std::isnan(values(mean(empty({0, 3})))[0]));
  CHECK(reduce_max(empty({0, 3}), {1}).shape() == Dims{0});
  CHECK(values(weft::apply("reduce_max", {empty({0})}, {{"initial", -2.0}})[0]) == Values{-2});
  CHECK(values(matmul(empty({2, 0}), empty({0, 2}))) == Values{0, 0, 0, 0});
  CHECK(values(concat({empty({2, 0}), x, empty({2, 0})}, 1)) == Values{1, 2, 3, 4});
  CHECK(values(split(x, 1, {0, 2})[1]) == Values{1, 2, 3, 4});
  CHECK(slice(x, 0, 2, 1).shape() == Dims{0, 2});
  CHECK(reshape(empty({0, 6}), {-1, 4}).shape() == Dims{0, 4});
  CHECK(gather(empty({0, 2}), empty({0}, DType::i32)).shape() == Dims{0, 2});
  CHECK(softmax(empty({2, 0})).shape() == Dims{2, 0});
  CHECK(values(flash_attn(x, empty({0, 2}), empty({0, 2}))) == Values{0, 0, 0, 0});
  CHECK(values(write_rows(x, empty({0, 2}), scalar(2, DType::i32))) == Values{1, 2, 3, 4});

  CHECK_ERROR(reduce_max(empty({3, 0}), {1}), "has no result for no elements");
  CHECK_ERROR(reshape(empty({0, 6}), {-1, 0}), "cannot reshape");
  CHECK_ERROR(gather(empty({0, 2}), scalar(0, DType::i32)), "the index 0 is outside axis 0");
  CHECK_ERROR(gather(empty({0, 0}), scalar(0, DType::i32)), "the index 0 is outside axis 0");
}

TEST_CASE("empty tensors pass through files") {
  const TempDir folder;
  const Graph graph({.inputs = {{"x", DType::f32, Dims{floor_div(n, 2), 3}}, {"sized", DType::f32, Dims{n, 0}}},
                     .params = {{"none", Tensor(DType::f32, {0, 3})}},
                     .nodes = {{"constant", {}, {"nothing"}, {{"value", Tensor(DType::f32, {0, 3})}}},
                               {"concat", {"none", "x", "nothing"}, {"y"}}},
                     .outputs = {"y"}});
  write_graph(folder.path() / "graph.json", graph);
  CHECK(read_graph(folder.path() / "graph.json").key() == graph.key());
  for (const char* name : {"x.npy", "x.safetensors"}) {
    write_tensor(folder.path() / name, Tensor::wrap(nullptr, DType::f16, {2, 0}, {1, 1}));
    CHECK(describe(read_tensor(folder.path() / name)) == "f16[2, 0]");
  }
}

TEST_CASE("a call is refused if it has a maximum of nothing, an index into nothing or a negative extent") {
  Tracer tracer;
  const Value x = tracer.input("x", f32({n})), y = tracer.input("y", f32({Dim("m")}));
  const Value z = tracer.input("z", f32({Dim("k")}));
  const Graph graph = tracer.finish({{"peak", reduce_max(x)},
                                     {"picked", gather(y, tracer.input("i", {DType::i32, {}}))},
                                     {"rest", slice(z, 0, 1, Dim("k"))}});
  for (const GraphCall& call : {interpreted(graph), compiled_for("cpu")(graph)}) {
    CHECK_ERROR(call(inputs_for(graph, {{"n", 0}, {"m", 1}, {"k", 1}})), "has no result for no elements");
    CHECK_ERROR(call(inputs_for(graph, {{"n", 1}, {"m", 0}, {"k", 1}})), "the index 0 is outside axis 0 of f32[0]");
    CHECK_ERROR(call(inputs_for(graph, {{"n", 1}, {"m", 1}, {"k", 0}})), "f32[k - 1] has a negative extent");
    CHECK(call(inputs_for(graph, {{"n", 1}, {"m", 1}, {"k", 1}})).at("rest").size() == 0);
  }
}

TEST_CASE("a sort of any length has a variant for empty values" * doctest::test_suite("full")) {
  Tracer tracer;
  const Value order = weft::apply("argsort", {tracer.input("x", f32({2, n}))}, {{"axis", std::int64_t{1}}})[0];
  const Graph graph = tracer.finish({{"y", concat({order, cast(tracer.input("z", f32({2, 1})), order.type())}, 1)}});
  const GraphCall call = compiled_for("cpu")(graph);
  for (const std::int64_t length : {0, 5}) {
    const Tensors inputs = inputs_for(graph, {{"n", length}});
    CHECK(values_of(call(inputs).at("y")) == values_of(interpret(graph, inputs).at("y")));
  }
}

TEST_CASE("the dispatcher takes empty tensors where a graph leaves its inputs open") {
  const Graph graph({.inputs = {{"x"}}, .nodes = {{"sum", {"x"}, {"y"}, {{"axis", 0}}}}, .outputs = {"y"}});
  Dispatcher dispatcher({.fallback_on_error = false});
  CHECK(values_of(dispatcher.dispatch(graph, {{"x", Tensor(DType::f32, {0, 2})}}).at("y")) == Values{0, 0});
  CHECK(dispatcher.program_for(graph, {{"x", Tensor(DType::f32, {2, 0})}}).kernel_count() == 0);
}

TEST_CASE("a slice with a step has a symbolic length") {
  check_symbolic_steps(interpreted);
  check_symbolic_steps(compiled_for("cpu"));
  check_symbolic_steps(bundled);
}

TEST_CASE("symbols may be 0 in a Program" * doctest::test_suite("cpu")) {
  for (const EmptyCase& each : empty_cases()) check_empty_case(each, compiled_for("cpu"));
}

TEST_CASE("constant extents may be 0 in a Program" * doctest::test_suite("cpu")) {
  for (const EmptyCase& each : empty_cases()) check_empty_case(each, compiled_for("cpu"), /*as_constants=*/true);
}

TEST_CASE("symbols may be 0 on OpenCL" * doctest::test_suite("opencl")) {
  for (const EmptyCase& each : empty_cases()) {
    if (each.name == "a sum and a mean" || each.name == "a concat") check_empty_case(each, compiled_for("opencl"));
  }
}

TEST_CASE("a bundle holds the kernels for empty values") {
  for (const EmptyCase& each : empty_cases()) {
    if (each.name == "a concat") check_empty_case(each, bundled);
  }
}

TEST_CASE("every case with empty values runs as a bundle and on OpenCL" * doctest::test_suite("full")) {
  for (const EmptyCase& each : empty_cases()) {
    check_empty_case(each, bundled);
    check_empty_case(each, compiled_for("opencl"));
    check_empty_case(each, compiled_for("opencl"), /*as_constants=*/true);
  }
}

TEST_CASE("the kernels for empty values compile for CUDA" * doctest::test_suite("full")) {
  for (const EmptyCase& each : empty_cases()) CHECK_NOTHROW(compile_for_cuda(each.graph));
}

}  // namespace
}  // namespace weft::test
