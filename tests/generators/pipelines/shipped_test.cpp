#include "tests/support/kernels/shipped.h"

#include <doctest/doctest.h>
#include <weft/catalog.h>

#include <algorithm>

#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"

namespace weft::test {
namespace {

/// The starts of the pipelines' names, but for the Transformer's stages, which tests/generators/stages and
/// tests/generators/attention cover.
constexpr std::array prefixes = {"blur", "box_chain", "gaussian", "unsharp", "gemm"};
constexpr std::array filters = {"blur", "box_chain", "gaussian", "unsharp"};

void check_all(const Selection& selection) { for_each_variant(selection, check_variant); }

void check_integer_images(const Target& target, bool defaults_only) {
  for (const char* pipeline : filters) {
    for (const DType type : {DType::u8, DType::u16}) check_all({pipeline, target, type, defaults_only});
  }
}

TEST_CASE("no built-in pipeline is left out of these tests") {
  for (const std::string& name : generator_names()) {
    CHECK_MESSAGE((std::ranges::count(filters, name) > 0 || is_product(name) || is_stage(name)), name);
  }
}

TEST_CASE("box_chain's schedules apply to a chain of any length") {
  for (const char* stages : {"1", "2"}) {
    for (const char* name : {"cpu", "cuda"}) {
      const Target target(name);
      const Algorithm algorithm("box_chain", {.params = {{"stages", stages}}});
      const ScheduleContext context = schedule_context(algorithm, target);
      for (const NamedSchedule& schedule : applicable_schedules("box_chain", context)) {
        CHECK_NOTHROW(schedule.file.evaluate(context));
      }
    }
  }
}

TEST_SUITE("images") {
  TEST_CASE("blur's CPU schedules") { check_all({"blur"}); }
  TEST_CASE("box_chain's CPU schedules") { check_all({"box_chain"}); }
  TEST_CASE("gaussian's and unsharp's CPU schedules") {
    check_all({"gaussian"});
    check_all({"unsharp"});
  }
  TEST_CASE("the default schedules on interleaved RGB") {
    for (const char* pipeline : filters)
      check_all({.prefix = pipeline, .type = DType::u8, .defaults_only = true, .interleaved_channels = 3});
  }
  TEST_CASE("gaussian and unsharp follow their scalars") {
    for (const auto& [pipeline, scalar] : {std::pair{"gaussian", "sigma"}, {"unsharp", "amount"}}) {
      for_each_variant({.prefix = pipeline, .defaults_only = true}, [&](const Variant& variant) {
        const Kernel kernel = compile(variant.algorithm, variant.schedule);
        for (const float value : {0.0F, 1e-30F, 0.3F, 10.0F, 60.5F}) {
          const Tensors inputs = {{"input", Tensor::random(DType::f32, {131, 147}, 1)},
                                  {scalar, Tensor(DType::f32, {})}};
          inputs.at(scalar).set({}, value);
          check_run(kernel, inputs, reference_outputs(pipeline, inputs), inexact);
        }
      });
    }
  }
  TEST_CASE("the default schedules on u8 and u16") { check_integer_images(Target(), /*defaults_only=*/true); }
}

TEST_SUITE("products") {
  TEST_CASE("the GEMMs' CPU schedules") { check_all({"gemm"}); }
  TEST_CASE("the default schedules with b batched") {
    check_all({.prefix = "gemm", .defaults_only = true, .batched_b = true});
  }
}

TEST_SUITE("opencl") {
  TEST_CASE("every GPU schedule on OpenCL") {
    for (const char* prefix : prefixes) check_all({prefix, Target("opencl")});
  }
}

TEST_SUITE("cuda") {
  TEST_CASE("every GPU schedule compiles for CUDA, with or without a GPU") {
    for (const char* arch : {"sm_80", "sm_90a"}) {
      const Target target("cuda", arch);
      for (const char* prefix : prefixes) for_each_variant({prefix, target}, check_compiles_for_the_device);
      for (const DType type : {DType::f16, DType::bf16}) {
        for_each_variant({"gemm", target, type}, check_compiles_for_the_device);
      }
    }
  }
}

TEST_SUITE("full") {
  TEST_CASE("attention's GPU schedules on OpenCL") { check_all({"attention", Target("opencl")}); }
  TEST_CASE("every CPU schedule on u8 and u16") { check_integer_images(Target(), /*defaults_only=*/false); }
  TEST_CASE("every GPU schedule on u8 and u16") { check_integer_images(Target("opencl"), /*defaults_only=*/false); }
  TEST_CASE("the default schedules on each number of interleaved channels") {
    for (const char* pipeline : filters) {
      for (const auto& [channels, type] : {std::pair{2, DType::f32}, {3, DType::u16}, {4, DType::u8}}) {
        for (const char* target : {"cpu", "opencl"}) {
          check_all({.prefix = pipeline,
                     .target = Target(target),
                     .type = type,
                     .defaults_only = true,
                     .interleaved_channels = channels});
        }
      }
    }
  }
  TEST_CASE("every schedule with b batched") {
    for (const char* target : {"cpu", "opencl"})
      check_all({.prefix = "gemm", .target = Target(target), .batched_b = true});
  }
  TEST_CASE("the default schedules on f16 and bf16") {
    for (const DType type : {DType::f16, DType::bf16})
      check_all({.prefix = "gemm", .type = type, .defaults_only = true});
  }
}

}  // namespace
}  // namespace weft::test
