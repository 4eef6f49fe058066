#include <doctest/doctest.h>

#include "tests/support/fusion/large_grids.h"

TEST_CASE("planned kernels take more batches than a grid holds" * doctest::test_suite("full")) {
  weft::test::check_large_grids(weft::Target("opencl"));
}

TEST_CASE("a tensor may have more than 2^31 elements" * doctest::test_suite("full")) {
  weft::test::check_large_tensors(weft::Target());
}
