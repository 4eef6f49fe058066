#include <doctest/doctest.h>
#include <weft/cuda_graph.h>
#include <weft/dispatch.h>

#include "tests/support/steps/cases.h"

namespace weft::test {
namespace {

/// Each call is captured as a CUDA graph and replayed, which a copy to the host or an empty grid would fail.
GraphCall replayed(const Graph& graph) {
  return [program = compile(graph, {.target = Target("cuda")})](const Tensors& inputs) {
    const Tensors arguments = program.prepare(inputs);
    const OwnedStream stream;
    const CapturedGraph captured([&](Stream queue) { program.launch(arguments, queue); }, stream.get());
    captured.replay();
    synchronize(stream.get());
    return arguments;
  };
}

TEST_CASE("extents may be 0 on the GPU, beside kernels for its ordinary cores and for its tensor cores") {
  for (const DType type : {DType::f32, DType::bf16}) {
    for (const EmptyCase& each : empty_cases(type)) {
      check_empty_case(each, replayed);
      check_empty_case(each, replayed, /*as_constants=*/true);
    }
  }
}

TEST_CASE("a slice with a step has a symbolic length on the GPU") { check_symbolic_steps(replayed); }

TEST_CASE("generator ops replay as a CUDA graph") { check_generator_graph(replayed(generator_graph())); }

}  // namespace
}  // namespace weft::test
