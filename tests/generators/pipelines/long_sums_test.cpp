#include "tests/support/kernels/long_sums.h"

#include <doctest/doctest.h>

#include <cmath>

#include "dsl/kernel/compile/reference.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"
#include "tests/support/nearly_constant.h"

namespace weft::test {
namespace {

using doctest::test_suite;

Tensors operands(std::int64_t m, std::int64_t n, std::int64_t k) {
  return {{"a", Tensor::random(DType::f32, {m, k}, 1)}, {"b", Tensor::random(DType::f32, {k, n}, 2)}};
}

Kernel compile_gemm(const std::string& schedule) { return compile(Algorithm("gemm"), ScheduleFile::parse(schedule)); }

TEST_CASE("the default schedules take long sums in blocks" * test_suite("products")) {
  for (const char* pipeline : {"gemm_bias_gelu", "softmax", "rms_norm"}) {
    for_each_variant({.prefix = pipeline, .defaults_only = true}, check_long_sums);
  }
}

TEST_CASE("and so they do on OpenCL" * test_suite("opencl")) {
  for_each_variant({.prefix = "softmax", .target = Target("opencl"), .defaults_only = true}, check_long_sums);
}

TEST_CASE("every schedule takes long sums in blocks" * test_suite("full")) {
  for (const char* target : {"cpu", "opencl"}) {
    for (const char* pipeline : {"gemm", "swiglu", "softmax", "rms_norm", "attention"}) {
      for_each_variant({pipeline, Target(target)}, check_long_sums);
    }
  }
}

TEST_CASE("blocks start at the same terms however k is split" * test_suite("products")) {
  const Kernel reference = compile_reference(Algorithm("gemm"));
  for (const char* schedule : {"", "product.compute_at(output, m).update().unroll(k, 3).vectorize(n, 4);",
                               "product.compute_root().update().split(k, ko, ki, 700).reorder(ki, n, ko);"}) {
    CAPTURE(schedule);
    const Kernel kernel = compile_gemm(schedule);
    for (const std::int64_t k : {2048, 2049, 2560, 5003}) {
      CAPTURE(k);
      const Tensors inputs = operands(3, 5, k);
      check_run(kernel, inputs, reference.run(inputs));
      check_run(kernel, inputs, reference_outputs("gemm", inputs), inexact);
    }
  }
}

TEST_CASE("only a long sum needs the variant with blocks" * test_suite("products")) {
  const Kernel kernel = compile_gemm("");
  kernel.run(operands(2, 2, 2048));
  CHECK_FALSE(has_run_variant(kernel));
  kernel.run(operands(2, 2, 2049));
  CHECK(has_run_variant(kernel));
  CHECK_FALSE(has_run_guarded(kernel));
}

TEST_CASE("infinities and NaN pass through the blocks" * test_suite("products")) {
  const Tensors inputs = operands(4, 2, 3000);
  const Tensor& a = inputs.at("a");
  a.set({0, 7}, INFINITY);
  a.set({1, 7}, INFINITY);
  a.set({1, 2900}, -INFINITY);
  a.set({2, 1024}, NAN);
  for (const char* schedule : {"", "fast_math();"}) {
    check_run(compile_gemm(schedule), inputs, reference_outputs("gemm", inputs), inexact);
  }
}

TEST_CASE("the error does not grow with the number of blocks, nor in the parts of an rfactor" *
          test_suite("products")) {
  const Tensors inputs = {{"a", nearly_constant({1, 3'000'017}, 1)}, {"b", nearly_constant({3'000'017, 1}, 2)}};
  for (const char* schedule :
       {"fast_math();", "fast_math(); product.update().split(k, ko, ki, 4).rfactor(ki, u).compute_at(output, n);"}) {
    CAPTURE(schedule);
    check_run(compile_gemm(schedule), inputs, reference_outputs("gemm", inputs), 0x1p-17);
  }
}

}  // namespace
}  // namespace weft::test
