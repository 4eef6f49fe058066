#include <doctest/doctest.h>

#include "tests/support/fusion/large_grids.h"

TEST_CASE("planned kernels take more batches than a grid holds") {
  weft::test::check_large_grids(weft::Target("cuda"));
}

TEST_CASE("a tensor may have more than 2^31 elements") { weft::test::check_large_tensors(weft::Target("cuda")); }
