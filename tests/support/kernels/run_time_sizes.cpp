#include "tests/support/kernels/run_time_sizes.h"

#include <doctest/doctest.h>
#include <weft/error.h>

#include <algorithm>

#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"

namespace weft::test {

void check_row_window(const Kernel& kernel, const Shape& shape, int radius, bool zoomed) {
  const Tensor input = Tensor::random(DType::i32, shape, 1), scalar(DType::i32, {}), expected(DType::i32, shape);
  scalar.set({}, radius);
  for (std::int64_t y = 0; y < shape[0]; ++y) {
    for (std::int64_t x = 0; x < shape[1]; ++x) {
      const std::int64_t centre = zoomed ? x / (radius + 1) : x;
      int total = 0;
      for (std::int64_t at = centre - radius; at <= centre + radius; ++at) {
        const int value = input.data<std::int32_t>()[y * shape[1] + std::clamp<std::int64_t>(at, 0, shape[1] - 1)];
        total += (value % 100 + 100) % 100 + 1;
      }
      expected.set({y, x}, total);
    }
  }
  check_run(kernel, {{"input", input}, {"radius", scalar}}, {{"output", expected}});
}

void check_sizes_that_follow_a_scalar(const Target& target) {
  const struct {
    const char* schedule;
    bool zoomed = false;
    int too_far = 0;  ///< A radius that no GPU has room for.
    const char* complaint = "";
  } cases[] = {
      {"output.gpu_tile(x, y, xi, yi, 16, 2); shifted.compute_at(output, x).split(x, x, xi, 16).gpu_threads(xi, y);",
       false, 40000, "bytes of shared memory"},
      {"output.gpu_tile(x, y, xi, yi, 16, 2); shifted.compute_at(output, x).gpu_threads(x, y);", false, 249,
       "needs 1028 threads"},
      // The block has more threads than the stage that keeps a window in each.
      {"output.gpu_tile(x, y, xi, yi, 16, 2); shifted.compute_at(output, xi).vectorize(x, 2);"
       "scaled.compute_at(output, x).split(x, x, xi, 64).gpu_threads(xi, y);"},
      // The window's size is not monotonic in the block's position.
      {"fast_math(); output.tile(x, y, xj, yj, 4, 1).gpu_tile(x, y, xi, yi, 4, 2); shifted.compute_at(output, xi);",
       true},
  };
  for (const auto& c : cases) {
    INFO(std::string(c.schedule));
    const Algorithm algorithm("row_window", {.params = {{"zoomed", c.zoomed ? "true" : "false"}}});
    const Kernel kernel = compile(algorithm, ScheduleFile::parse(c.schedule), target);
    for (const int radius : {0, 2, 40}) check_row_window(kernel, {5, 75}, radius, c.zoomed);
    if (c.too_far > 0)
      CHECK_THROWS_WITH_AS(check_row_window(kernel, {2, 16}, c.too_far), doctest::Contains(c.complaint), Error);
    CHECK(!has_run_guarded(kernel));
    if (&c == cases) check_row_window(kernel, {1, 7}, 3);
  }
}

}  // namespace weft::test
