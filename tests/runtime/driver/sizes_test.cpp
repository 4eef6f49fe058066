// Sizes past a grid's limits and past 32 bits are launched within the limits, or refused with nothing launched.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>

#include "runtime/kernel/kernel_state.h"
#include "tests/runtime/driver/machine.h"

namespace weft::test {
namespace {

/// Says which variant ran and with which grids, or why none did.
std::string outcome(const std::string& pipeline, const std::string& schedule,
                    const std::map<std::string, Shape>& shapes) {
  return on_machine({}, [&] {
    const Kernel kernel = compile_for("sm_90", pipeline, schedule);
    std::string text;
    try {
      launch_on(kernel, shapes);
      text = has_run_guarded(kernel) ? "guarded" : "fast";
    } catch (const Error& error) {
      text = error.what();
      text = text.substr(0, text.find('\n'));
    }
    for (const emulator::LaunchRecord& launch : launches()) text += fmt::format(" {}", fmt::join(launch.blocks, "x"));
    return text;
  });
}

std::string blur(const std::string& schedule, const Shape& shape) {
  return outcome("blur", schedule, {{"input", shape}, {"blur_y", shape}});
}

TEST_SUITE_BEGIN("sizes");

TEST_CASE("a tall grid takes several launches, and nothing runs twice") {
  const std::string schedule =
      "blur_x.compute_root().gpu_tile(x, y, xi, yi, 8, 8); blur_y.gpu_tile(x, y, xi, yi, 8, 1);";
  CHECK(blur(schedule, {65535, 16}) == "fast 2x8193x1 2x65535x1");
  CHECK(blur(schedule, {65536, 16}) == "guarded 2x8193x1 2x65535x1 2x1x1");
}

TEST_CASE("an intermediate of 2^31 elements takes the guarded variant, though the arguments are smaller") {
  const std::string schedule =
      "blur_x.compute_root().align_storage(x, 65536).gpu_tile(x, y, xi, yi, 8, 8); blur_y.gpu_tile(x, y, xi, yi, 8, "
      "8);";
  CHECK(blur(schedule, {32760, 8}) == "fast 1x4096x1 1x4095x1");
  CHECK(blur(schedule, {32768, 8}) == "guarded 1x4097x1 1x4096x1");
  CHECK(outcome("gemm",
                "product.compute_root().align_storage(n, 65536); for (auto s : {product, product.update(), output}) "
                "s.gpu_tile(n, m, ni, mi, 8, 8);",
                {{"a", {2, 32768, 1}}, {"b", {1, 8}}, {"output", {2, 32768, 8}}}) ==
        "gemm: the storage of product would have a stride of more than 2147483647 elements at this size");
}

TEST_CASE("a schedule that shuffles lanes has only 32-bit indices, and refuses a large intermediate") {
  const std::string schedule = R"(
      blur_y.split(x, x, xi, 64, ShiftInwards).vectorize(xi, 2).gpu_blocks(x, y).gpu_lanes(xi);
      auto shuffled = blur_x.in().compute_at(blur_y, x).store_in(Register);
      shuffled.split(x, xo, x, 32, ShiftInwards).unroll(xo).unroll(y).gpu_lanes(x);
      blur_x.compute_root().align_storage(x, 65536).gpu_tile(x, y, xi, yi, 8, 8);)";
  CHECK(blur(schedule, {32760, 64}) == "fast 8x4096x1 1x32760x1");
  CHECK(blur(schedule, {32768, 64}) ==
        "blur: the storage of blur_x would have more than 2147483647 elements at this size, and this schedule's "
        "indices have 32 bits");
}

TEST_CASE("a fused loop is refused once it would overflow") {
  const std::string refusal = "blur: the loop point of blur_y would count past 2147483647 at this size";
  const std::string fused = "blur_y.fuse(x, y, point).gpu_tile(point, thread, 96, GuardWithIf);";
  CHECK(blur(fused, {46340, 46340}) == "fast 22368705x1x1");
  CHECK(blur(fused, {46341, 46341}) == refusal);
  // With a constant width, the number of blocks is found with no large product.
  CHECK(blur("blur_y.bound(x, 0, 192);" + fused, {1 << 24, 192}) == refusal);
}

TEST_CASE("the default schedules run at the largest sizes" * doctest::test_suite("full")) {
  CHECK(outcome("gemm", "gpu_tiled", {{"a", {46400, 16}}, {"b", {16, 46400}}, {"output", {46400, 46400}}}) ==
        "guarded 363x725x1");
  const Shape heads = {2048, 32, 1, 8};
  const std::string attention =
      outcome("attention", "gpu_materialised", {{"q", heads}, {"k", heads}, {"v", heads}, {"output", heads}});
  CHECK_MESSAGE(attention.starts_with("guarded"), attention);
  CHECK_MESSAGE(attention.ends_with(" 1x1x65535 1x1x1"), attention);
}

TEST_SUITE_END;

}  // namespace
}  // namespace weft::test
