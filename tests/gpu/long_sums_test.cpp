#include "tests/support/kernels/long_sums.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

TEST_CASE("long sums are taken in blocks on CUDA") {
  std::vector<Selection> selections;
  for (const char* pipeline : {"gemm", "swiglu", "softmax", "rms_norm", "attention"}) {
    selections.push_back({pipeline, Target("cuda")});
  }
  for_each_variant_of(selections, check_long_sums);
}

}  // namespace
}  // namespace weft::test
