#include <doctest/doctest.h>
#include <weft/compile.h>

#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"
#include "tests/support/kernels/shipped.h"

namespace weft::test {
namespace {

TEST_CASE("a grid that takes several launches covers every point" * doctest::test_suite("opencl")) {
  const Target target("opencl");
  const Algorithm algorithm("blur", {.target = target});
  const Kernel kernel = compile(algorithm, ScheduleFile::parse(R"(
      blur_y.gpu_tile(x, y, xi, yi, 2, 1).gpu_blocks(c);
      blur_x.compute_at(blur_y, x).store_in(Heap).gpu_threads(x);)"),
                                target);
  for (const Shape& shape : {Shape{131075, 3, 2}, Shape{2, 3, 65537}}) {
    const Tensors inputs = {{"input", Tensor::random(DType::f32, shape, 1)}};
    check_run(kernel, inputs, reference_outputs("blur", inputs), inexact);
  }
  CHECK(has_run_guarded(kernel));
}

}  // namespace
}  // namespace weft::test
