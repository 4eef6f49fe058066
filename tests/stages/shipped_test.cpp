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

// tests/pipelines runs the stages' first forms on OpenCL.
TEST_CASE("the default GPU schedules with a residual and with halves") {
  for_each_other_form({.target = Target("opencl"), .defaults_only = true}, check_variant);
}

TEST_SUITE("full") {
  TEST_CASE("every GPU schedule with a residual and with halves") {
    for_each_other_form({.target = Target("opencl")}, check_variant);
  }
  TEST_CASE("every CPU schedule on f16") { for_each_stage_variant({.type = DType::f16}, check_variant); }
  TEST_CASE("every GPU schedule compiles for CUDA on f16 and bf16") {
    for (const DType type : {DType::f16, DType::bf16}) {
      for_each_stage_variant({.target = Target("cuda", "sm_90a"), .type = type}, check_compiles_for_the_device);
    }
  }
}

}  // namespace
}  // namespace weft::test
