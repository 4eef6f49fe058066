#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/error.h>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/measure/agreement.h"

namespace weft::test {
namespace {

struct Case {
  const char* directive;
  const char* schedule;
  Shape fits, outgrows;  ///< The rows, columns and channels of an image.
};

// clang-format off
const Case cases[] = {
    {"bound", "blur_y.gpu_tile(x, xi, 8).gpu_blocks(y); blur_x.compute_at(blur_y, xi).bound(y, -1, 6);",
     {4, 13, 1}, {5, 13, 1}},
    // A pair of points may span two rows, and then Halide asks for all of both.
    {"bound_extent", "blur_y.fuse(x, y, f).split(f, f, fj, 2).gpu_tile(f, fi, 8);"
                     "blur_x.compute_at(blur_y, fi).bound_extent(x, 4).bound_extent(y, 4);",
     {9, 4, 1}, {9, 13, 1}},
    {"bound_storage", "blur_y.reorder(y, x).gpu_tile(x, xi, 8); blur_x.compute_at(blur_y, xi).bound_storage(y, 6);",
     {4, 13, 1}, {5, 13, 1}},
    {"fold_storage", "blur_y.reorder(y, x).split(y, y, yi, max(input.height() / 2, 1), GuardWithIf).gpu_tile(x, xi, 8);"
                     "blur_x.store_at(blur_y, xi).compute_at(blur_y, y).fold_storage(y, 8);",
     {8, 13, 1}, {20, 13, 1}},
};
// clang-format on

TEST_CASE("a bound inside an OpenCL kernel gives the right answer, or rules the size out") {
  const Algorithm blur("blur");
  for (const Case& c : cases) {
    INFO(std::string(c.schedule));
    const Kernel kernel = compile(blur, ScheduleFile::parse(c.schedule), Target("opencl"));
    const Tensors fits = {{"input", Tensor::random(DType::f32, c.fits, 1)}};
    CHECK(!compare_tensors(kernel.run(fits).at("blur_y"), compile_reference(blur).run(fits).at("blur_y"), 0x1p-13)
               .mismatch);
    const std::string message = std::string("this ") + c.directive + " rules out the size given";
    CHECK_THROWS_WITH_AS(kernel.run({{"input", Tensor::random(DType::f32, c.outgrows, 1)}}),
                         doctest::Contains(message.c_str()), Error);
  }
}

}  // namespace
}  // namespace weft::test
