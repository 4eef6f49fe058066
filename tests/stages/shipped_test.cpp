#include "tests/support/kernels/shipped.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

TEST_SUITE("cpu") {
  TEST_CASE("every CPU schedule") { for_each_stage_variant({}, check_variant); }
  TEST_CASE("the default schedules on bf16") {
    for_each_stage_variant({.type = DType::bf16, .defaults_only = true}, check_variant);
  }
}

TEST_SUITE("opencl") {
  TEST_CASE("the default GPU schedules of the stages that memory limits") {
    for_each_variant({"softmax", Target("opencl"), DType::f32, /*defaults_only=*/true}, check_variant);
    for_each_other_form({.target = Target("opencl"), .defaults_only = true}, check_variant);
  }
}

TEST_SUITE("full") {
  TEST_CASE("every GPU schedule on OpenCL") { for_each_stage_variant({.target = Target("opencl")}, check_variant); }
  TEST_CASE("every CPU schedule on f16") { for_each_stage_variant({.type = DType::f16}, check_variant); }
  TEST_CASE("every GPU schedule compiles for CUDA") {
    for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
      for_each_stage_variant({.target = Target("cuda", "sm_90a"), .type = type}, check_compiles_for_the_device);
    }
  }
}

}  // namespace
}  // namespace weft::test
