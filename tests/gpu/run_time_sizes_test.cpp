#include "tests/support/kernels/run_time_sizes.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

TEST_CASE("a block's memory and threads, and a thread's storage, may follow a scalar") {
  check_sizes_that_follow_a_scalar(Target("cuda"));
}

TEST_CASE("a block may have more than 48 KiB of shared memory") {
  const ScheduleFile file = ScheduleFile::parse(
      "output.gpu_tile(x, y, xi, yi, 16, 2); shifted.compute_at(output, x).split(x, x, xi, 16).gpu_threads(xi, y);");
  check_row_window(compile(Algorithm("row_window"), file, Target("cuda")), {5, 75}, /*radius=*/3800);
}

}  // namespace
}  // namespace weft::test
