#include <doctest/doctest.h>

#include "tests/support/fusion/large_grids.h"

TEST_CASE("planned kernels take more batches than a grid holds" * doctest::test_suite("full")) {
  weft::test::check_large_grids(weft::Target("opencl"));
}
