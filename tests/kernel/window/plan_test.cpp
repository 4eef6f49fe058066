#include <doctest/doctest.h>
#include <weft/catalog.h>
#include <weft/compile.h>

#include "dsl/kernel/lower/lower.h"
#include "dsl/kernel/window/plan.h"
#include "dsl/tools/explain/explain.h"
#include "tests/support/golden.h"
#include "tests/support/windows/cases.h"

namespace weft::test {
namespace {

const Target cuda("cuda", "sm_90");

Schedule schedule_of(const std::string& text) { return ScheduleFile::parse(text).evaluate(); }

Explanation explained(const std::string& generator, const std::string& schedule, const Shape& shape) {
  const std::string output = generator == "blur" ? "blur_y" : "output";
  return explain_schedule(Algorithm(generator), schedule_of(schedule), cuda, {{{"input", shape}, {output, shape}}});
}

TEST_CASE("a chain of 3×3 means keeps two row sums for each stage") {
  const ScheduledGraph scheduled =
      apply_schedule(Algorithm("box_chain"), schedule_of("output.gpu_window(x, y, 4, 32);"), cuda);
  const window::Plan plan(scheduled.windows[0], scheduled.graph);
  const window::Timeline timeline(plan.chain);
  int kept = 0;
  for (const window::Timeline::Entry& stage : timeline.stages) kept += stage.kept;
  CHECK(kept == 8);
  CHECK(timeline.warm_up == 8);
  CHECK(plan.tiling(window::Alignment::aligned).storing_lanes == 30);
  CHECK(plan.tiling(window::Alignment::shifted).storing_lanes == 28);
}

TEST_CASE("explain counts a window's warps, halo and warm-up") {
  const std::string schedule = "output.gpu_window(x, y, 4, 32);";
  const Explanation aligned = explained("box_chain", schedule, {64, 1200});
  REQUIRE(aligned.launches.size() == 1);
  CHECK(aligned.launches[0].grid == Shape{10, 2, 1});
  CHECK(aligned.launches[0].block == Shape{32, 1, 1});
  CHECK(aligned.func("stage_1").points_computed == 10 * 2 * 128 * 40);
  CHECK(aligned.func("stage_1").storage.bytes == 2 * 4 * 4);
  CHECK(aligned.func("stage_1").storage.fits == "registers");
  CHECK(aligned.ops_after_cse == doctest::Approx(4 * 5 * (128.0 / 120) * (40.0 / 32)));
  CHECK(aligned.peak_bytes == 0);
  CHECK(aligned.warnings.empty());
  CHECK(explained("box_chain", schedule, {64, 1201, 2}).launches[0].grid == Shape{11, 2, 2});
  CHECK_FALSE(explained("extended_step", schedule, {9, 41}).guarded);
  CHECK(explained("extended_step", schedule, {9, 300}).guarded);
}

TEST_CASE("each case compiles, with wide loads and shuffles, and no shared or local memory") {
  for (const WindowCase& tried : window_cases()) {
    INFO(tried.name());
    const std::string ptx =
        dump_after_pass("pack_by_arithmetic", apply_schedule(tried.algorithm(), tried.schedule(), cuda),
                        {"kernel", halide_target(cuda), 1});
    CHECK(ptx.find("shfl.sync") != std::string::npos);
    CHECK(ptx.find(".shared") == std::string::npos);
    CHECK(ptx.find(".local") == std::string::npos);
    if (tried.columns * size_of(tried.type) >= 16) CHECK(ptx.find("ld.global.nc.v") != std::string::npos);
  }
}

TEST_CASE("the shipped window cuts a long chain") {
  const Algorithm algorithm("box_chain", {.params = {{"stages", "64"}}});
  for (const auto& [channels, windows] : {std::pair{0, 8}, {3, 16}}) {
    const ScheduleContext context = schedule_context(algorithm, cuda, {}, channels);
    const Schedule schedule = find_schedule("box_chain", "default", context).file.evaluate(context);
    CHECK(apply_schedule(algorithm, schedule, cuda).windows.size() == windows);
  }
}

TEST_CASE("what a window cannot do is refused at its line") {
  const struct {
    const char* generator;
    const char* schedule;
    std::map<std::string, std::string> params;
    const char* target = "cuda";
  } refused[] = {
      {"blur", "blur_y.gpu_window(x, y, 4, 8);", {}, "cpu"},
      {"blur", "blur_y.gpu_window(x, x, 4, 8);"},
      {"blur", "blur_y.gpu_window(x, y, 3, 8);"},
      {"blur", "blur_y.gpu_window(x, y, 4, 8, 17);"},
      {"blur", "blur_y.gpu_window(x, y, 4, 8).gpu_window(x, y, 4, 8);"},
      {"blur", "blur_y.gpu_window(x, y, 4, 8).unroll(x, 2);"},
      {"blur", "blur_y.gpu_window(x, y, 4, 8); blur_x.compute_at(blur_y, y);"},
      {"blur", "blur_x.gpu_window(x, y, 4, 8);"},
      {"gaussian", "weight.compute_root(); output.gpu_window(x, y, 4, 8);"},
      {"box_chain", "output.gpu_window(x, y, 1, 8);", {{"stages", "13"}}},
      {"box_chain", "output.gpu_window(x, y, 16, 8);", {{"stages", "7"}}},
  };
  std::string text;
  for (const auto& [generator, schedule, params, target] : refused) {
    try {
      apply_schedule(Algorithm(generator, {.params = params}), schedule_of(schedule), Target(target));
      FAIL_CHECK("accepted: ", std::string(schedule));
    } catch (const Error& error) {
      text += std::string(error.what()) + "\n\n";
    }
  }
  check_golden("tests/kernel/window/diagnostics.txt", text);
}

}  // namespace
}  // namespace weft::test
