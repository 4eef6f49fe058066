#include "tests/support/kernels/shipped.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

TEST_CASE("every GPU schedule on CUDA") { for_each_variant({.target = Target("cuda")}, check_variant); }

TEST_CASE("images of u8 and u16, in planes and interleaved") {
  std::vector<Selection> selections;
  for (const char* pipeline : {"blur", "box_chain", "gaussian", "unsharp"}) {
    for (const DType type : {DType::u8, DType::u16}) selections.push_back({pipeline, Target("cuda"), type});
    for (const auto& [channels, type] : {std::pair{2, DType::f32}, {3, DType::u8}, {4, DType::u16}}) {
      selections.push_back({.prefix = pipeline,
                            .target = Target("cuda"),
                            .type = type,
                            .defaults_only = true,
                            .interleaved_channels = channels});
    }
  }
  for_each_variant_of(selections, check_variant);
}

TEST_CASE("GEMMs of f16 and bf16") {
  for (const DType type : {DType::f16, DType::bf16}) for_each_variant({"gemm", Target("cuda"), type}, check_variant);
}

TEST_CASE("the stages in each form and type") {
  for_each_variant_of(stage_selections({.target = Target("cuda")}, {DType::f32, DType::f16, DType::bf16}),
                      check_variant);
}

TEST_CASE("swiglu on tensor cores") {
  if (gpu_info().compute_capability < 80) return;
  for_each_variant({.prefix = "swiglu", .target = Target("cuda"), .type = DType::bf16, .tensor_cores = true},
                   check_variant);
}

TEST_CASE("GEMMs with b batched") {
  for_each_variant({.prefix = "gemm", .target = Target("cuda"), .batched_b = true}, check_variant);
}

}  // namespace
}  // namespace weft::test
