// Figures that are worked out by hand.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>
#include <weft/report.h>

#include <cmath>

#include "tests/tools/explain/explained.h"

namespace weft::test {
namespace {

using doctest::Approx;
using doctest::Contains;

std::string digits(double value, int places) { return fmt::format("{:.{}f}", value, places); }

std::string chain_in_tiles(int side) {
  return fmt::format(
      "output.tile(x, y, xo, yo, xi, yi, {0}, {0});\n"
      "for (int i = 0; i < stages - 1; i++) stage[i].compute_at(output, xo);",
      side);
}

constexpr const char* chain_at_root = "for (int i = 0; i < stages - 1; i++) stage[i].compute_root();";
constexpr const char* blur_in_tiles = "blur_y.tile(x, y, xo, yo, xi, yi, 64, 64); blur_x.compute_at(blur_y, xo);";

TEST_CASE("regions are inferred for inlined Funcs and inputs too") {
  for (const char* text : {"", "blur_x.compute_root();", blur_in_tiles}) {
    const Explanation blur = Case("blur", text).explain({64, 64});
    CHECK(blur.func("blur_y").region == Region{{0, 64}, {0, 64}, {0, 1}});
    CHECK(blur.func("blur_x").region == Region{{0, 64}, {-1, 66}, {0, 1}});
    CHECK(blur.func("padded").region == Region{{-1, 66}, {-1, 66}, {0, 1}});
    CHECK(blur.inputs.at(0).region == Region{{0, 64}, {0, 64}, {0, 1}});
  }
  const Explanation histogram = Case("histogram", "counts.compute_root();").explain({40, 30});
  CHECK(histogram.func("counts").region == Region{{0, 256}});
  CHECK(histogram.func("counts").points_computed == 256 + 40 * 30);
}

TEST_CASE("the blur's schedules have their known counts") {
  const Size size = {4096, 4096};
  const Explanation root = Case("blur", "blur_x.compute_root();").explain(size);
  CHECK(digits(root.func("blur_x").recompute, 3) == "1.000");
  CHECK(digits(root.ops_per_output, 2) == "6.00");
  CHECK(format_bytes(root.func("blur_x").storage.bytes) == "64.0 MiB");
  CHECK(root.func("blur_x").storage.fits == "memory");
  CHECK(root.bytes_moved == 4.0 * 4096 * (2 * 4096 + 2 * 4098));

  const Explanation inlined = Case("blur", "").explain(size);
  CHECK(inlined.func("blur_x").recompute == 3);
  CHECK(inlined.func("padded").recompute == 9);
  CHECK(inlined.ops_per_output == 12);
  CHECK(inlined.func("blur_x").storage.bytes == 0);
  CHECK(inlined.peak_bytes == 0);
  CHECK(inlined.bytes_moved == 2 * 4.0 * 4096 * 4096);
  CHECK(inlined.bytes_accessed == (9 + 1) * 4.0 * 4096 * 4096);

  const Explanation tiles = Case("blur", blur_in_tiles).explain(size);
  CHECK(tiles.func("blur_x").recompute == 1.03125);
  CHECK(tiles.func("blur_x").computed_at == "blur_y.xo");
  CHECK(tiles.func("blur_x").storage.bytes == 64 * 66 * 4);
  CHECK(tiles.func("blur_x").storage.per == "tile");
  CHECK(tiles.func("blur_x").storage.fits == "L1");
  CHECK(tiles.tile_loop == "blur_y.xo");
  CHECK(volume_of(tiles.func("padded").tile_region) == 66 * 66);

  const Explanation strips =
      Case("blur", "blur_y.split(y, yo, yi, 32).parallel(yo); blur_x.compute_at(blur_y, yo);").explain(size);
  CHECK(strips.func("blur_x").recompute == 1.0625);
  CHECK(strips.func("blur_x").parallel_tasks == 128);
  CHECK(strips.func("blur_x").storage.per == "thread");
  CHECK(strips.func("blur_x").storage.fits == "L2");
  CHECK(strips.peak_bytes == 8 * 4096 * 34 * 4);

  const std::string window = "blur_x.store_at(blur_y, c).compute_at(blur_y, y)";
  const Explanation sliding = Case("blur", window + ".fold_storage(y, 3);").explain(size);
  CHECK(digits(sliding.func("blur_x").recompute, 3) == "1.000");
  CHECK(sliding.func("blur_x").storage.extents == Shape{4096, 3, 1});
  CHECK(sliding.func("blur_x").stored_at == "blur_y.c");
  CHECK(sliding.func("blur_x").parallel_tasks == 1);
  CHECK(Case("blur", window + ";").explain(size).func("blur_x").storage.extents == Shape{4096, 4, 1});
}

TEST_CASE("the chain's schedules have their known counts") {
  const Size size = {2048, 2048};
  const Explanation root = Case("box_chain", chain_at_root).explain(size);
  CHECK(digits(root.ops_per_output, 1) == "36.1");
  CHECK(root.peak_bytes == 4.0 * (2054 * 2054 + 2052 * 2052));  // The first stage is freed before the third.
  CHECK(Case("box_chain", "").explain(size).ops_per_output == 7380);
  CHECK(digits(Case("box_chain", chain_in_tiles(16)).explain(size).ops_per_output, 1) == "51.5");
  CHECK(digits(Case("box_chain", chain_in_tiles(128)).explain(size).ops_per_output, 1) == "37.7");
}

TEST_CASE("equal expressions count once after lowering") {
  // Each of 1 + 9 + 25 + 49 means adds three row sums and scales them, and each distinct row sum takes two additions.
  CHECK(Case("box_chain", "").explain({256, 256}).ops_after_cse == 3 * 84 + 2 * (1 * 3 + 3 * 5 + 5 * 7 + 7 * 9));
  // Four unrolled rows share six of blur_x.
  const Explanation unrolled = Case("blur", "blur_y.split(y, y, yi, 4).reorder(yi, x).unroll(yi);").explain({256, 256});
  CHECK(unrolled.ops_per_output == 12);
  CHECK(unrolled.ops_after_cse == 3 + 3 * 6 / 4.0);
  // The steps of a sum share nothing.
  CHECK(Case("gemm", "product.compute_root().update().unroll(k, 4);").explain({8, 8, 32}).ops_after_cse == 2 * 32);
}

TEST_CASE("outputs that share their loops are each counted") {
  const Explanation twins =
      Case("gemm_bias_gelu", "product.compute_root(); pre.compute_with(output, n);").explain({5, 7, 3});
  CHECK(twins.func("pre").points_computed == 35);
  CHECK(twins.func("output").points_computed == 35);
  CHECK(twins.func("product").points_computed == 35 * (1 + 3));
}

TEST_CASE("sizes that no machine could run are counted exactly") {
  constexpr std::int64_t width = 1'000'003, height = 999'983;
  const auto tiles = [](std::int64_t extent) { return std::ceil(static_cast<double>(extent) / 64); };
  const Explanation shifted = Case("blur", blur_in_tiles).explain({width, height});
  CHECK(shifted.func("blur_x").points_computed == tiles(width) * tiles(height) * 64 * 66);
  CHECK_FALSE(shifted.approximate);

  const Explanation fused =
      Case("blur",
           "blur_y.tile(x, y, xo, yo, xi, yi, 64, 64, GuardWithIf).fuse(xo, yo, t).parallel(t, 7);"
           "blur_x.compute_at(blur_y, xi);")
          .explain({width, height});
  CHECK(fused.func("blur_x").points_computed >= 3.0 * width * height);
  CHECK(fused.func("blur_x").points_computed < 3.0 * width * height + 3 * 7 * 64 * 64);
  CHECK_FALSE(fused.approximate);
}

TEST_CASE("a loop that differs at every step is sampled when it is very long") {
  const Case triangle("running_sum", "");
  const Explanation small = triangle.explain({1000});
  CHECK(small.func("output").points_computed == 1000 + 1000 * 1001 / 2);
  CHECK_FALSE(small.approximate);
  const Explanation large = triangle.explain({10'000'000});
  CHECK(large.func("output").points_computed == Approx(5e13).epsilon(0.01));
  CHECK(large.approximate);
}

TEST_CASE("a condition on the data is taken to hold, and the counts say so") {
  const Explanation counted = Case("count_bright", "").explain({100});
  CHECK(counted.func("output").points_computed == 4 + 4 * 100);
  CHECK(counted.approximate);
}

TEST_CASE("a specialization is chosen by the size and the scalars") {
  const Case diamond("diamond", "output.specialize(input.width() % 2 == 0 && gain > 1.5f).split(x, x, xi, 8);");
  const auto points = [&](std::int64_t width, double gain) {
    Problem problem{input_shapes(diamond.algorithm, {width, 1}), {{"gain", Tensor(DType::f64, {})}}};
    *problem.scalars.at("gain").data<double>() = gain;
    return explain_schedule(diamond.algorithm, diamond.schedule(), Target(), problem).func("output").points_computed;
  };
  CHECK(points(10, 2) == 16);
  CHECK(points(11, 2) == 11);
  CHECK(points(10, 1) == 10);
}

TEST_CASE("what would be refused is refused at its line") {
  const Case deep(Algorithm("box_chain", {.params = {{"stages", "20"}}}), "\noutput.parallel(y);");
  CHECK_THROWS_WITH_AS(deep.explain({64, 64}),
                       Contains("my.sched:2:8: error: inlining makes each point of output cost 1.3677"), Error);
  CHECK_THROWS_WITH_AS(Case("blur", "blur_y.split(x, x, xi, 8, RoundUp);").explain({12, 4}),
                       Contains("my.sched:1:8: error: this split rules out the size given"), Error);
  CHECK_THROWS_WITH_AS(Case("blur", "blur_y.gpu_tile(x, y, xi, yi, 64, 32);", Target("cuda")).explain({64, 64}),
                       Contains("my.sched:1:8: error: a block of blur_y has 2048 threads"), Error);
}

TEST_CASE("a grid that takes several launches is the guarded variant's") {
  const Case rows("blur", "blur_y.gpu_tile(x, y, xi, yi, 32, 1);", Target("cuda"));
  CHECK(!rows.explain({64, 65535}).guarded);
  CHECK(rows.explain({64, 65536}).guarded);
}

}  // namespace
}  // namespace weft::test
