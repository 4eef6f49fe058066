#include <doctest/doctest.h>
#include <weft/trace.h>

#include "dsl/tools/measure/agreement.h"
#include "runtime/cuda/graph.h"
#include "runtime/io/file.h"
#include "tests/graph/dispatch/support.h"

namespace weft::test {
namespace {

Tensors on_host(Tensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = tensor.to(Device::cpu);
  return tensors;
}

TEST_CASE("views of every width are copied out densely") {
  const Attributes odd_columns = {
      {"axis", std::int64_t{2}}, {"start", Dims{1}}, {"stop", Dims{37}}, {"step", std::int64_t{2}}};
  const Graph graph({.inputs = {{"x"}},
                     .nodes = {{"transpose", {"x"}, {"turned"}}, {"slice", {"x"}, {"odd"}, odd_columns}},
                     .outputs = {"turned", "odd", "x"}});
  for (const DType type : {DType::boolean, DType::bf16, DType::f32, DType::f64}) {
    const Tensor wide = Tensor::random(type, {3, 5, 40}, 1);
    const Tensors inputs = {{"x", wide.slice(2, 1, 37)}};
    const Program program = compile(graph.typed_for(inputs), {.target = Target("cuda")});
    check_outputs(on_host(program.run(inputs)), graph, inputs);
    check_outputs(on_host(program.run({{"x", wide.to(Device::cuda).slice(2, 1, 37)}})), graph, inputs);
  }
}

TEST_CASE("a launch with intermediates replays as a CUDA graph") {
  GraphParts parts = chain_graph(Dims{Dim("n"), 19}).parts();
  parts.params["w"] = Tensor::random(DType::f32, {19}, 3);
  parts.nodes.insert(parts.nodes.end(), {{"sub", {"y", "w"}, {"shifted"}}, {"transpose", {"shifted"}, {"z"}}});
  parts.outputs = {"y", "z"};
  const Graph graph(parts);
  const Program program = compile(graph, {.target = Target("cuda"), .enable_fusion = false});
  const Tensors inputs = chain_inputs({301, 19});
  check_outputs(on_host(program.run(inputs)), graph, inputs, 1e-6);

  // A row of 19 floats leaves the next at no multiple of 16 bytes.
  const Tensor misaligned = Tensor(DType::f32, {302, 19}, Device::cuda).slice(0, 1, 301);
  misaligned.copy_from(inputs.at("a"));
  const Tensors arguments = program.prepare({{"a", misaligned}, {"b", inputs.at("b")}});
  CHECK(arguments.at("a").data() != misaligned.data());
  cuda::GraphTimer replay([&](Stream stream) { program.launch(arguments, stream); }, 2);
  const Tensors outputs = {{"y", arguments.at("y")}, {"z", arguments.at("z")}};
  for (const auto& [name, output] : outputs) poison(output);
  replay.seconds();
  check_outputs(on_host(outputs), graph, inputs, 1e-6);
}

TEST_CASE("the dispatcher tunes a norm and a product, and the winners take other sizes") {
  Tracer tracer;
  const Value x = tracer.input("x", {DType::f16, {Dim("n"), 512}});
  const Value w = tracer.param("w", Tensor::random(DType::f16, {512, 264}, 2));
  const Graph graph = tracer.finish({{"y", relu(matmul(rms_norm(x), w))}});
  const TempDir folder;
  DispatchOptions options;
  options.target = Target("cuda");
  options.tune_seconds = 12;
  options.schedules = folder.path();
  options.log = [](const std::string& message) { FAIL_CHECK(message); };
  Dispatcher dispatcher(options);
  for (const std::int64_t n : {700, 1, 37}) {
    const Tensors inputs = {{"x", Tensor::random(DType::f16, {n, 512}, 1)}};
    check_outputs(on_host(dispatcher.dispatch(graph, inputs)), graph, inputs, 1e-2);
  }
  int tuned = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
    tuned += read_file(file.path(), 1 << 20).starts_with("// Tuned for ") ? 1 : 0;
  }
  CHECK(tuned == 2);
}

TEST_CASE("products on tensor cores read constants and scratch memory" * doctest::test_suite("tensor_cores")) {
  const Graph graph({.inputs = {{"x", DType::f16, Dims{Dim("n"), 64}}},
                     .params = {{"w", Tensor::random(DType::f16, {64, 64}, 2).permute({1, 0})}},
                     .nodes = {{"matmul", {"x", "w"}, {"once"}}, {"matmul", {"once", "w"}, {"twice"}}},
                     .outputs = {"twice", "w"}});
  const Program program = compile(graph, {.target = Target("cuda")});
  for (const std::int64_t n : {33, 1}) {
    const Tensors inputs = {{"x", Tensor::random(DType::f16, {n, 64}, 1)}};
    check_outputs(on_host(program.run(inputs)), graph, inputs, 1e-2);
    Tensors arguments = program.prepare(inputs);
    program.launch(arguments);
    synchronize();
    arguments.erase("x");
    check_outputs(on_host(arguments), graph, inputs, 1e-2);
  }
}

}  // namespace
}  // namespace weft::test
