#include <doctest/doctest.h>
#include <weft/catalog.h>
#include <weft/compile.h>

#include "dsl/tools/measure/agreement.h"
#include "runtime/cuda/graph.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"
#include "tests/support/kernels/shipped.h"

namespace weft::test {
namespace {

/// Its stages are kernels of their own, with scratch memory between them.
Kernel chain_with_intermediates() {
  const Target target("cuda");
  const Algorithm algorithm("box_chain", {.target = target});
  return compile(algorithm, find_schedule("box_chain", "gpu_tiled", schedule_context(algorithm, target)).file, target);
}

Tensors image(std::uint64_t seed, const Shape& shape = {277, 531}) {
  return {{"input", Tensor::random(DType::f32, shape, seed)}};
}

void check_chain(const Tensors& arguments, const Tensors& inputs) {
  const std::string fault = difference(arguments, reference_outputs("box_chain", inputs), inexact);
  CHECK_MESSAGE(fault.empty(), fault);
}

TEST_CASE("launches on two streams of the caller's do not share scratch memory") {
  const Kernel kernel = chain_with_intermediates();
  const OwnedStream streams[2];
  const Tensors inputs[] = {image(1), image(2)};
  const Tensors arguments[] = {kernel.prepare(inputs[0]), kernel.prepare(inputs[1])};
  for (const Tensors& each : arguments) poison(each.at("output"));
  for (int i = 0; i < 40; ++i) kernel.launch(arguments[i % 2], streams[i % 2].get());
  for (int i = 0; i < 2; ++i) {
    synchronize(streams[i].get());
    check_chain(arguments[i], inputs[i]);
  }
}

TEST_CASE("a replay sees the upload that was queued before it") {
  const Kernel kernel = chain_with_intermediates();
  const Tensors arguments = kernel.prepare(image(1)), inputs = image(2);
  const OwnedStream stream;
  const CapturedGraph graph([&](Stream in) { kernel.launch(arguments, in); }, stream.get());
  queue_upload(arguments.at("input"), inputs.at("input"), stream.get());
  graph.replay();
  synchronize(stream.get());
  check_chain(arguments, inputs);
  CHECK_THROWS_AS(queue_upload(arguments.at("input"), image(2, {3, 3}).at("input"), stream.get()), Error);
}

TEST_CASE("a captured launch replays on new data, whatever is launched in between") {
  const Kernel kernel = chain_with_intermediates();
  const Tensors captured = kernel.prepare(image(1));
  cuda::GraphTimer graph([&](Stream stream) { kernel.launch(captured, stream); }, /*repeats=*/2);
  const OwnedStream other;
  for (std::uint64_t seed = 2; seed < 5; ++seed) {
    const Tensors inputs = image(seed);
    captured.at("input").copy_from(inputs.at("input"));
    poison(captured.at("output"));

    // These would be given the graph's scratch memory if it had gone back to the pool.
    const Tensors other_inputs = image(seed + 10);
    const Tensors other_arguments = kernel.prepare(other_inputs);
    check_chain(kernel.run(other_inputs), other_inputs);
    const Tensors bystander = image(seed + 20, {283, 537});
    const Tensors held = {{"input", bystander.at("input").to(Device::cuda)}};
    for (int i = 0; i < 20; ++i) kernel.launch(other_arguments, other.get());

    graph.seconds();
    synchronize(other.get());
    check_chain(captured, inputs);
    check_chain(other_arguments, other_inputs);
    CHECK(difference(held, bystander).empty());
  }
}

TEST_CASE("a pipeline may keep one stage on the host") {
  const Target target("cuda");
  const Algorithm algorithm("blur", {.target = target});
  for (const char* text : {"blur_x.compute_root(); blur_y.gpu_tile(x, y, xi, yi, 32, 8);",
                           "blur_x.compute_root().gpu_tile(x, y, xi, yi, 32, 8);"}) {
    INFO(std::string(text));
    const Kernel kernel = compile(algorithm, ScheduleFile::parse(text), target);
    CHECK(kernel.device() == Device::cpu);
    for (const Shape& shape : {Shape{77, 131, 3}, Shape{3, 5}}) {
      const Tensors inputs = image(1, shape);
      check_run(kernel, inputs, reference_outputs("blur", inputs), inexact);
    }
  }
}

}  // namespace
}  // namespace weft::test
