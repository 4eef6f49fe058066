#include "tests/support/fusion/decoder.h"

#include <doctest/doctest.h>

#include "runtime/cuda/graph.h"
#include "tests/support/fusion/cases.h"

namespace weft::test {
namespace {

Program compile_for_gpu(const Decoder& decoder) {
  return compile(decoder.graph(), {.target = Target("cuda"), .fast_math = true, .specializations = {{{"tokens", 1}}}});
}

TEST_CASE("a decoder keeps its states on the GPU") {
  for (const Decoder& decoder : {Decoder{.type = DType::bf16, .head_size = 64}, Decoder{.causal = false}}) {
    check_decoding(decoder, compile_for_gpu(decoder));
  }
}

TEST_CASE("one captured step serves every position") {
  const Decoder decoder{.type = DType::bf16, .head_size = 64};
  const Graph graph = decoder.graph();
  const Program program = compile_for_gpu(decoder);
  const Tensors expected = decoder.empty_states(20, Device::cpu);
  const Tensors arguments = program.prepare(decoder.inputs(decoder.empty_states(20, Device::cuda), 1, 0));
  const OwnedStream stream;
  const CapturedGraph step([&](Stream in) { program.launch(arguments, in); }, stream.get());
  for (std::int64_t position = 0; position < 20; ++position) {
    CAPTURE(position);
    const Tensors inputs = decoder.inputs(expected, 1, position);
    for (const char* name : {"x", "position"}) arguments.at(name).copy_from(inputs.at(name));
    step.replay();
    synchronize(stream.get());
    check_results(graph, inputs, {{"y", arguments.at("y")}});
  }
}

}  // namespace
}  // namespace weft::test
