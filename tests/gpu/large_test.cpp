// Past 2³¹ elements, and past 65,535 blocks on an axis. The inputs repeat a small part, so the outputs must too.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>
#include <weft/compile.h>

#include "dsl/tools/measure/agreement.h"
#include "runtime/cuda/memory.h"
#include "tests/support/kernels/attention.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"
#include "tests/support/kernels/shipped.h"
#include "tests/support/kernels/stages.h"

namespace weft::test {
namespace {

constexpr std::int64_t two_to_31 = std::int64_t{1} << 31;

/// `count` copies of a dense tensor along its first axis, on the GPU.
Tensor repeated(const Tensor& part, std::int64_t count) {
  Shape shape = part.shape();
  shape[0] *= count;
  const Tensor whole(part.type(), shape, Device::cuda);
  auto* start = whole.data<std::byte>();
  cuda::copy(start, Device::cuda, part.data(), Device::cpu, part.bytes());
  for (std::size_t done = part.bytes(); done < whole.bytes(); done *= 2) {
    cuda::copy(start + done, Device::cuda, start, Device::cuda, std::min(done, whole.bytes() - done));
  }
  return whole;
}

struct Repetition {
  Tensors parts;   ///< The inputs that repeat.
  Tensors others;  ///< Those that do not.
  Tensor expected;
  std::int64_t count = 0;
};

void check_repeats(const std::string& pipeline, const std::string& schedule, const Repetition& data, double epsilon) {
  INFO(fmt::format("{} -s {}, {} times {}", pipeline, schedule, data.count, describe(data.expected)));
  const Target target("cuda");
  const DType type = data.parts.begin()->second.type();
  const Algorithm algorithm(pipeline, {.target = target, .ranks = {{"b", 2}}, .type = type});
  const ScheduleContext context = schedule_context(algorithm, target);
  const Kernel kernel = compile(algorithm, find_schedule(pipeline, schedule, context).file, target);
  Tensors arguments;
  for (const auto& [name, part] : data.parts) arguments[name] = repeated(part, data.count);
  for (const auto& [name, other] : data.others) arguments[name] = other.to(Device::cuda);
  const Tensor expected = data.expected.to(type), blank(type, expected.shape());
  poison(blank);
  const Tensor output = arguments["output"] = repeated(blank, data.count);
  kernel.launch(kernel.prepare(arguments));
  synchronize();

  const std::int64_t last = data.count - 1, rows = expected.shape()[0];
  for (const std::int64_t part : {std::int64_t{0}, last / 2, std::min(last, two_to_31 / expected.size()), last}) {
    const Tensor actual = output.slice(0, part * rows, rows).to(Device::cpu);
    const std::string fault = difference({{"output", actual}}, {{"output", expected}}, epsilon);
    CHECK_MESSAGE(fault.empty(), fmt::format("in part {}: {}", part, fault));
  }
}

bool has_tensor_cores() { return gpu_info().compute_capability >= 80; }

Repetition product(const Shape& left, std::int64_t columns, std::int64_t count) {
  const Tensor a = Tensor::random(DType::f16, left, 1), b = Tensor::random(DType::f16, {left.back(), columns}, 2);
  return {{{"a", a}}, {{"b", b}}, reference_product(a, b), count};
}

Repetition attention(const AttentionShape& shape, DType type, std::int64_t count) {
  const Tensors inputs = attention_inputs(shape, type);
  return {inputs, {}, reference_attention(inputs), count};
}

TEST_SUITE_BEGIN("large");

TEST_CASE("products with a large output, a large operand, many rows and many batches") {
  for (const Repetition& data : {product({29, 16}, 46400, 1600), product({29, 1024}, 8, 72400),
                                 product({29, 8}, 8, 150000), product({7, 3, 8}, 8, 9400)}) {
    check_repeats("gemm", "gpu_tiled", data, inexact);
    if (!has_tensor_cores()) continue;
    for (const char* schedule : {"tensor_core", "mma_sync"}) check_repeats("gemm", schedule, data, inexact);
  }
}

TEST_CASE("attention with many heads, with large scores and with large arguments") {
  check_repeats("attention", "gpu_materialised", attention({3, 32, 8, 5, 7, 16}, DType::f32, 683), inexact);
  check_repeats("attention", "gpu_materialised", attention({3, 1, 1, 512, 512, 8}, DType::f32, 2800), inexact);
  if (!has_tensor_cores()) return;
  constexpr double rounded_weights = 0x1p-8;
  for (const char* schedule : {"flash", "flash_mma_sync"}) {
    check_repeats("attention", schedule, attention({3, 2, 2, 40, 40, 128}, DType::f16, 70000), rounded_weights);
  }
}

TEST_CASE("rows and rotations") {
  const Tensor x = Tensor::random(DType::f16, {7, 1000}, 1), gain = Tensor::random(DType::f16, {1000}, 2);
  for (const char* schedule : {"gpu_block", "gpu_root"}) {
    check_repeats("softmax", schedule, {{{"x", x}}, {}, reference_softmax(x), 307000}, inexact);
    check_repeats("rms_norm", schedule, {{{"x", x}}, {{"gain", gain}}, reference_rms_norm(x, gain, 1e-5), 307000},
                  inexact);
  }
  const Tensor heads = Tensor::random(DType::f16, {3, 2, 40, 128}, 3);
  const Tensor cos = Tensor::random(DType::f16, {40, 64}, 4), sin = Tensor::random(DType::f16, {40, 64}, 5);
  for (const char* schedule : {"gpu_vectors", "gpu_naive"}) {
    check_repeats("rope", schedule,
                  {{{"x", heads}}, {{"cos", cos}, {"sin", sin}}, reference_rope(heads, cos, sin, false), 70000},
                  inexact);
  }
}

TEST_CASE("tall images") {
  for (const char* pipeline : {"blur", "box_chain"}) {
    const Tensors inputs = {{"input", Tensor::random(DType::f32, {2200000, 1}, 1)}};
    const Tensors expected = reference_outputs(pipeline, inputs);
    for_each_variant({pipeline, Target("cuda")}, [&](const Variant& variant) {
      check_run(compile(variant.algorithm, variant.schedule, variant.selection.target), inputs, expected, inexact);
    });
  }
}

TEST_SUITE_END;

}  // namespace
}  // namespace weft::test
