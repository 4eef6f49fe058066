#include "tests/support/kernels/shipped.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

void check_stages(const Selection& like, DType type) {
  for_each_variant_of(stage_selections(like, {type}), check_variant);
}

TEST_SUITE("cpu") {
  TEST_CASE("every CPU schedule") { check_stages({}, DType::f32); }
  TEST_CASE("the default schedules on bf16") { check_stages({.defaults_only = true}, DType::bf16); }
}

TEST_SUITE("opencl") {
  TEST_CASE("rope's default GPU schedule on OpenCL") {
    for_each_variant({.prefix = "rope", .target = Target("opencl"), .defaults_only = true}, check_variant);
  }
  TEST_CASE("rms_norm's, with a residual") {
    for_each_variant(
        {.prefix = "rms_norm", .target = Target("opencl"), .defaults_only = true, .params = {{"add_residual", "true"}}},
        check_variant);
  }
}

TEST_SUITE("full") {
  TEST_CASE("every GPU schedule on OpenCL") { check_stages({.target = Target("opencl")}, DType::f32); }
  TEST_CASE("every CPU schedule on f16") { check_stages({}, DType::f16); }
  TEST_CASE("every GPU schedule compiles for CUDA") {
    for_each_variant_of(stage_selections({.target = Target("cuda", "sm_90a")}, {DType::f32, DType::f16, DType::bf16}),
                        check_compiles_for_the_device);
  }
}

}  // namespace
}  // namespace weft::test
