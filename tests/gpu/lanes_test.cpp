#include <doctest/doctest.h>

#include "tests/support/kernels/run_time_sizes.h"

namespace weft::test {
namespace {

TEST_CASE("lanes that pass values through shared memory wait for each other") {
  // In each, some lanes have less of the producer to compute than others, and so would run ahead.
  for (const std::string text : {
           "output.split(x, x, xi, 32).gpu_blocks(x, y).gpu_lanes(xi);"
           "shifted.compute_at(output, x).store_in(GPUShared).split(x, x, xi, 32, GuardWithIf).gpu_lanes(xi);",
           // The lanes also leave the loop around both stages at different steps.
           "output.split(x, x, xi, 32, GuardWithIf).gpu_blocks(y).gpu_lanes(xi);"
           "shifted.compute_at(output, x).store_in(GPUShared).split(x, x, xi, 32, GuardWithIf).gpu_lanes(xi);",
           // Several rows of lanes share a warp.
           "output.tile(x, y, xi, yi, 8, 6, GuardWithIf).gpu_blocks(x, y).gpu_threads(yi).gpu_lanes(xi);"
           "shifted.compute_at(output, x).split(x, x, xi, 8, GuardWithIf).gpu_threads(y).gpu_lanes(xi);",
       }) {
    INFO(text);
    const Kernel kernel = compile(Algorithm("row_window"), ScheduleFile::parse(text), Target("cuda"));
    for (const Shape& shape : {Shape{1, 1}, Shape{5, 13}, Shape{67, 75}}) {
      for (const int radius : {0, 2, 40}) check_row_window(kernel, shape, radius);
    }
  }
}

}  // namespace
}  // namespace weft::test
