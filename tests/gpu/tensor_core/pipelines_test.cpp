// Users' own products, epilogues and pipelines.

#include <doctest/doctest.h>

#include <cmath>

#include "dsl/tools/measure/agreement.h"
#include "runtime/cuda/graph.h"
#include "tests/gpu/tensor_core/cases.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"

namespace weft::test {
namespace {

const std::vector<Extents> sizes = {{72, 104, 40}, {33, 13, 17}};
const std::string on_wgmma = "tensor_core(64, 64, 32, Wgmma);", on_mma_sync = "tensor_core(32, 32, 32, MmaSync);";

Tensor scalar(std::int64_t value) {
  const Tensor tensor(DType::i32, {});
  tensor.set({}, static_cast<double>(value));
  return tensor;
}

Tensors busy_inputs(const Extents& size, DType type) {
  Tensors inputs =
      random_tensors(type, {{"a", {size.m, size.k}}, {"b", {size.k, size.n}}, {"residual", {size.m, size.n}}});
  inputs.merge(random_tensors(DType::f32, {{"per_row", {size.m}}, {"table", {7}}}));
  inputs.merge(random_tensors(DType::bf16, {{"per_column", {size.n}}}));
  inputs.merge(random_tensors(DType::u8, {{"codes", {size.m, size.n}}}));
  return inputs;
}

Tensors layer_inputs(const Extents& size, DType type) {
  return random_tensors(
      type, {{"a", {size.m, size.k}}, {"first_weights", {size.k, size.n}}, {"second_weights", {size.n, size.k}}});
}

Case gated_case(const std::string& schedule, bool transposed) {
  const auto inputs = [=](const Extents& size, DType type) {
    const Shape weights = transposed ? Shape{size.n, size.k} : Shape{size.k, size.n};
    return random_tensors(type, {{"a", {size.m, size.k}}, {"gate_weights", weights}, {"up_weights", weights}});
  };
  return {"gated", schedule, inputs, sizes, DType::bf16, {{"transposed", transposed ? "true" : "false"}}};
}

Case view_case(int step, int skip, bool flip) {
  const auto inputs = [=](const Extents& size, DType type) {
    Tensors all = random_tensors(type, {{"a", {size.m, step * size.k + 8}}, {"b", {size.k + 2, size.n + 8}}});
    all.insert({{"bias", Tensor::random(DType::f32, {size.n}, 9)}, {"skip", scalar(skip)}, {"depth", scalar(size.k)}});
    return all;
  };
  return {"views",    "product." + on_mma_sync,
          inputs,     sizes,
          DType::f16, {{"step", std::to_string(step)}, {"flip", flip ? "true" : "false"}}};
}

TEST_SUITE("pipelines") {
  TEST_CASE("an epilogue with every kind of input and output") {
    check_cases({{"busy", "product." + on_wgmma, busy_inputs, sizes},
                 {"busy", "product." + on_mma_sync, busy_inputs, sizes, DType::bf16, {{"odd_types", "true"}}}});
  }

  TEST_CASE("two products that share an operand") {
    check_cases({gated_case("gate.tensor_core(64, 64, 64).cluster(2, 1);", false),
                 gated_case("fast_math(); up.tensor_core(64, 32, 128); gate.tensor_core();", true),
                 gated_case("gate." + on_mma_sync + "up.tensor_core(64, 64, 64);", false)});
  }

  TEST_CASE("views that are offset, strided, reversed and transposed") {
    check_cases({view_case(1, 8, false), view_case(1, 3, true), view_case(2, 0, false)});
  }

  TEST_CASE("a sum of no terms") {
    Case empty = view_case(1, 0, false);
    empty.inputs = [full = empty.inputs](const Extents& size, DType type) {
      Tensors inputs = full(size, type);
      inputs["depth"] = scalar(0);
      return inputs;
    };
    check_cases({empty});
  }

  TEST_CASE("a buffer that is too small for the sum is refused") {
    const Case each = view_case(1, 0, false);
    Tensors inputs = each.inputs({8, 8, 8}, each.type);
    inputs["depth"] = scalar(9);
    const Kernel kernel =
        compile(Algorithm(each.generator, {.type = each.type}), ScheduleFile::parse(each.schedule), Target("cuda"));
    CHECK_THROWS_WITH(kernel.run(inputs), doctest::Contains("b is accessed at 10"));
  }

  TEST_CASE("tensors that are parts of larger ones") {
    const auto inputs = [](const Extents& size, DType type) {
      const auto part = [&](std::int64_t rows, std::int64_t columns) {
        return Tensor::random(type, {rows, columns + 16}, rows)
            .to(Device::cuda)
            .slice(1, size.m % 2 == 0 ? 8 : 3, columns);
      };
      return Tensors{{"a", part(size.m, size.k)}, {"b", part(size.k, size.n)}};
    };
    check_cases({{"gemm_relu", "product." + on_wgmma, inputs, {{72, 104, 40}, {71, 104, 40}}}});
  }

  TEST_CASE("batches") {
    const auto both = [](const Extents& size, DType type) {
      return random_tensors(type, {{"a", {3, size.m, size.k}}, {"b", {3, size.k, size.n}}});
    };
    const auto heads = [](const Extents& size, DType type) {
      return random_tensors(type, {{"q", {2, size.m, 3, size.k}}, {"keys", {2, size.n, size.k}}});
    };
    check_cases({{"gemm", "product." + on_wgmma, both, sizes, DType::f16, {}, {{"b", 3}}},
                 {"heads", "product." + on_wgmma, heads, sizes}});
  }

  TEST_CASE("one product's result as another's operand, and outputs of different sizes") {
    check_cases({{"layers", "first." + on_wgmma + "second." + on_mma_sync, layer_inputs, sizes},
                 {"unequal", "product." + on_wgmma, gemm_inputs, sizes}});
  }

  TEST_CASE("infinities and NaN") {
    const auto inputs = [](const Extents& size, DType type) {
      const Tensors all = random_tensors(type, {{"a", {size.m, size.k}}, {"b", {size.k, size.n}}, {"bias", {size.n}}});
      all.at("a").set({0, 0}, NAN);
      all.at("a").set({size.m - 1, size.k - 1}, INFINITY);
      all.at("b").set({size.k - 1, size.n - 1}, -INFINITY);
      return all;
    };
    check_cases({{"gemm_bias_gelu", "product." + on_wgmma, inputs, sizes}});
  }
}

TEST_SUITE("device") {
  TEST_CASE("Halide's kernels before and after, captured from the caller's stream") {
    const std::string schedule = R"(
      halved.compute_root().gpu_tile(n, m, ni, mi, 8, 4);
      first.tensor_core();
      second.tensor_core(64, 64, 32, MmaSync);
      total.compute_root().gpu_tile(m, mi, 32).update().gpu_tile(m, mi, 32);
      output.gpu_tile(n, m, ni, mi, 8, 4);)";
    const std::map<std::string, std::string> params = {{"scaled", "true"}, {"summed", "true"}};
    check_cases({{"layers", schedule, layer_inputs, sizes, DType::f16, params}});

    const Target target("cuda");
    const Kernel kernel = compile(Algorithm("layers", {.target = target, .type = DType::f16, .params = params}),
                                  ScheduleFile::parse(schedule), target);
    const Tensors inputs = layer_inputs({520, 264, 136}, DType::f16), arguments = kernel.prepare(inputs);
    cuda::GraphTimer graph([&](Stream stream) { kernel.launch(arguments, stream); }, /*repeats=*/3);
    poison(arguments.at("output"));
    graph.seconds();
    CHECK(difference(arguments, {{"output", kernel.run(inputs).at("output").to(Device::cpu)}}) == "");
  }

  TEST_CASE("a kernel for sm_80 runs on any later GPU") {
    const Target target("cuda", "sm_80");
    const Kernel kernel =
        compile(Algorithm("gemm", {.type = DType::bf16}), ScheduleFile::parse("product.tensor_core();"), target);
    for (const Extents& size : sizes) {
      const Tensors inputs = gemm_inputs(size, DType::bf16);
      check_run(kernel, inputs, reference_outputs("gemm", inputs), 0x1p-16);
    }
  }

  TEST_CASE("many tiles for each block, and many steps for each tile") {
    std::vector<Case> cases;
    for (const char* directives : {"tensor_core()", "tensor_core(128, 256, 64).cluster(2, 1)", "tensor_core(MmaSync)",
                                   "tensor_core(64, 64, 64).warp_specialize(PingPong, 3).cluster(2, 2)"}) {
      cases.push_back(
          {"gemm", "product." + std::string(directives) + ";", gemm_inputs, {{3000, 2056, 72}, {130, 136, 4104}}});
    }
    check_cases(cases);
  }
}

TEST_CASE("a bare tensor_core on ragged shapes") {
  // With 132 multiprocessors, a single product takes a different kernel for each.
  const std::vector<Extents> shapes = {{380, 4088, 136},  {2000, 4088, 264}, {1530, 1528, 264}, {61, 24568, 136},
                                       {1021, 1016, 136}, {250, 2040, 264},  {61, 520, 264},    {5, 1016, 4104}};
  std::vector<Case> cases = {
      {"gemm", "product.tensor_core();", gemm_inputs},
      gated_case("gate.tensor_core();", false),
      gated_case("gate.tensor_core();", true),
  };
  for (Case& each : cases) {
    each.sizes = shapes;
    each.stays_fast = true;
  }
  check_cases(cases);
}

TEST_CASE("an output of more than 2^31 elements") {
  const Target target("cuda");
  const Algorithm algorithm("gemm", {.target = target, .type = DType::f16});
  for (const auto& [family, n] : {std::pair("Wgmma", 32776), {"MmaSync", 32776}, {"MmaSync", 32777}}) {
    CAPTURE(family);
    CAPTURE(n);
    const Kernel kernel = compile(
        algorithm, ScheduleFile::parse("product.tensor_core(128, 128, 32, " + std::string(family) + ");"), target);
    constexpr std::int64_t m = 70000, rows = 40;
    const Tensors inputs = gemm_inputs({m, n, 24}, DType::f16), arguments = kernel.prepare(inputs);
    // The first rows, those where an element's index passes 2^31, and the last.
    for (const std::int64_t first : {std::int64_t{0}, (std::int64_t{1} << 31) / n - rows / 2, m - rows}) {
      const Tensor part = arguments.at("output").slice(0, first, rows);
      poison(part);
      kernel.launch(arguments);
      const Tensors expected =
          reference_outputs("gemm", {{"a", inputs.at("a").slice(0, first, rows)}, {"b", inputs.at("b")}});
      CHECK(difference({{"output", part}}, expected, 0x1p-16) == "");
    }
  }
}

}  // namespace
}  // namespace weft::test
