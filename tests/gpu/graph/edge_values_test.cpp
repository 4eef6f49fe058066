#include "tests/support/fusion/edge_values.h"
#include "dsl/tools/measure/agreement.h"

#include <doctest/doctest.h>
#include <weft/memory.h>

#include <thread>

#include "runtime/cuda/graph.h"
#include "tests/graph/dispatch/support.h"
#include "tests/support/fusion/cases.h"

namespace weft::test {
namespace {

using enum DType;

GraphOptions on_gpu() { return {.target = Target("cuda")}; }

TEST_CASE("integers of every type are exact on the GPU") {
  for (const DType type : integer_types) check_integers(type, {f16, bf16, f32, f64, i64, u8}, on_gpu());
}

TEST_CASE("kernels pick the interpreter's elements on the GPU") {
  for (const DType type : {f16, bf16, f32, f64, boolean, i8, u32, i64}) check_picks(type, on_gpu());
}

TEST_CASE("long scans are right on the GPU") { check_long_scans(on_gpu()); }

TEST_CASE("a NaN or an infinity under a mask goes where the interpreter takes it") {
  check_masked_specials(f32, on_gpu());
  check_finite_masks(f32, on_gpu());
}

TEST_CASE("and so it does on tensor cores" * doctest::test_suite("tensor_cores")) {
  check_masked_specials(f16, on_gpu());
  check_finite_masks(bf16, on_gpu());
}

TEST_CASE("a query whose scores are all -inf gives zeros, and the greatest of zeros is +0 if any is") {
  for (const DType type : {f16, f32, f64}) {
    check_empty_rows(type, on_gpu());
    check_greatest_zeros(type, on_gpu());
  }
  check_empty_rows(f32, {.target = Target("cuda"), .fast_math = true});
}

TEST_CASE("an index or a position out of range is an error, wherever it lies") {
  for (const DType type : {i8, u16, i32, i64, u64}) check_index_faults(type, on_gpu());
}

TEST_CASE("the next wait reports an index of a launch or of a replay, once, and not to another thread") {
  const Graph graph = graph_of([](Inputs& in) -> std::vector<Value> {
    const Value table = in({5, 3});
    return {gather(table, in({}, i32))};
  });
  const Program program = compile(graph, on_gpu());
  const Tensor index(i32, {});
  index.set({}, 1);
  const Tensors arguments = program.prepare({{"x0", Tensor::random(f32, {5, 3}, 1)}, {"x1", index}});
  const OwnedStream stream;
  const CapturedGraph captured([&](Stream in) { program.launch(arguments, in); }, stream.get());
  index.set({}, 7);
  arguments.at("x1").copy_from(index);

  captured.replay();
  CHECK(contains(error_of([&] { synchronize(stream.get()); }), "the index 7 is outside axis 0 of f32[5, 3]"));
  CHECK_NOTHROW(synchronize(stream.get()));

  program.launch(arguments);
  std::jthread([] { CHECK_NOTHROW(synchronize()); }).join();
  CHECK(contains(error_of([&] { arguments.at("y0").to(Device::cpu); }), "the index 7 is outside"));
}

TEST_CASE("a Program runs again after idle memory is released") {
  const Graph graph = graph_of([](Inputs& in) -> std::vector<Value> { return {softmax(in({300, 700}), 0)}; });
  const Program program = compile(graph, on_gpu());
  const Tensors inputs = {{"x0", Tensor::random(f32, {300, 700}, 1)}};
  const Tensor first = program.run(inputs).at("y0").to(Device::cpu);
  release_idle_memory();
  CHECK(!compare_tensors(program.run(inputs).at("y0"), first, 0).mismatch);
}

}  // namespace
}  // namespace weft::test
