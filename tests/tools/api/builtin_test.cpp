// Calls the tools on a built-in pipeline, as a program that has only the public headers would.

#include <doctest/doctest.h>
#include <weft/check.h>
#include <weft/compare.h>
#include <weft/explain.h>
#include <weft/list.h>
#include <weft/run.h>
#include <weft/tune.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>

#include "tests/support/scratch_folder.h"

namespace weft {
namespace {

using doctest::Contains;
using nlohmann::json;

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

/// The mean of the 3×3 pixels around one, with the edges repeated.
double box_mean(const Tensor& image, std::int64_t row, std::int64_t column) {
  double sum = 0;
  for (int near = 0; near < 9; ++near) {
    sum += image.get({std::clamp<std::int64_t>(row + near / 3 - 1, 0, image.shape()[0] - 1),
                      std::clamp<std::int64_t>(column + near % 3 - 1, 0, image.shape()[1] - 1)});
  }
  return sum / 9;
}

TEST_CASE("public headers include only each other and the standard library") {
  const std::regex allowed("#include <(weft/[a-z_]+\\.h|[a-z_]+)>");
  int includes = 0;
  for (const char* folder : {WEFT_SOURCE_DIR "/runtime/include/weft", WEFT_SOURCE_DIR "/dsl/include/weft"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      std::ifstream header(entry.path());
      for (std::string line; std::getline(header, line);) {
        if (!line.starts_with("#include")) continue;
        CHECK_MESSAGE(std::regex_match(line, allowed), entry.path().string(), ": ", line);
        ++includes;
      }
    }
  }
  CHECK(includes > 100);
}

TEST_CASE("the catalogue describes a pipeline, and agrees with a workload on its default") {
  const Workload workload("blur", {.type = DType::u8});
  const PipelineDescription blur = describe_pipeline(workload);
  CHECK(blur.arguments.front().name == "input");
  CHECK(blur.arguments.front().type == DType::u8);
  CHECK(blur.funcs.back().name == "blur_y");
  REQUIRE(std::ranges::count(blur.schedules, true, &ScheduleDescription::is_default) == 1);
  CHECK(std::ranges::find(blur.schedules, true, &ScheduleDescription::is_default)->name == workload.schedule().name);
  CHECK(workload.evaluate(workload.schedule("default")) == workload.evaluate(workload.schedule()));
  CHECK(json::parse(to_json(blur))["outputs"][0]["name"] == "blur_y");
  CHECK(json::parse(to_json(list_pipelines()))["pipelines"].size() == generator_names().size());
}

TEST_CASE("run takes a tensor in memory, and a workload serves more than one call") {
  const Tensor image = Tensor::random(DType::f32, {13, 37}, 5);
  const test::ScratchFolder folder;
  const Workload workload("blur", {.inputs = {{"input", image}}, .output_files = {folder / "soft.npy"}});
  for (const bool profile : {false, true}) {
    const RunResult result = run(workload, "root", {.profile = profile});
    const Tensor soft = result.outputs.at("blur_y"), stored = read_tensor(folder / "soft.npy");
    REQUIRE(soft.shape() == image.shape());
    double worst = 0;
    for (std::int64_t i = 0; i < image.size(); ++i) {
      const Shape index = {i / 37, i % 37};
      worst = std::max({worst, std::abs(soft.get(index) - box_mean(image, index[0], index[1])),
                        std::abs(soft.get(index) - stored.get(index))});
    }
    CHECK(worst < 1e-5);
    CHECK(result.seconds > 0);
    CHECK(json::parse(to_json(result)).contains("profile") == profile);
    CHECK(contains(to_string(result), "in all, while profiled") == profile);
  }
}

TEST_CASE("random inputs follow the size and the seed") {
  const auto input = [](std::uint64_t seed) {
    return Workload("blur", {.size = {7, 5}, .seed = seed}).inputs().at("input");
  };
  CHECK(input(1).shape() == Shape{5, 7});
  CHECK(input(1).get({2, 3}) == input(1).get({2, 3}));
  CHECK(input(1).get({2, 3}) != input(2).get({2, 3}));
}

TEST_CASE("a workload refuses options that it would otherwise ignore") {
  const Tensor image = Tensor::random(DType::f32, {4, 4}, 1);
  CHECK_THROWS_WITH_AS(Workload("blur", {.inputs = {{"inptu", image}}}), Contains("did you mean input?"), Error);
  CHECK_THROWS_WITH_AS(Workload("blur", {.size = {4, 4}, .inputs = {{"input", image}}}), Contains("no input left"),
                       Error);
  CHECK_THROWS_WITH_AS(Workload("blur", {.type = DType::u8, .inputs = {{"input", image}}}), Contains("says u8"), Error);
  CHECK_THROWS_WITH_AS(Workload("blur", {.size = {4, 0}}), Contains("'4x0' is not a size"), Error);
  CHECK_THROWS_WITH_AS(run(Workload("blur", {.defines = {{"depth", "2"}}})), Contains("a parameter depth"), Error);
  CHECK_THROWS_WITH_AS(tune_schedule(Workload("blur"), {.budget = 0}), Contains("not a length of time"), Error);
}

TEST_CASE("compare takes names and schedules in memory, and its page keeps a name as text") {
  const Workload workload("blur", {.size = {37, 13}});
  const NamedSchedule mine{"<mine>", ScheduleFile::parse("blur_y.vectorize(x, 8);")};
  for (const bool explains : {false, true}) {
    const Comparison comparison = compare(workload, {"root", mine}, {.explain = explains});
    REQUIRE(comparison.results.size() == 2);
    for (const ComparedSchedule& result : comparison.results) {
      CHECK(result.mismatch.empty());
      CHECK(result.timing.seconds >= comparison.fastest().timing.seconds);
    }
    CHECK(json::parse(to_json(comparison))["results"][1]["schedule"] == "<mine>");
    const std::string page = to_html(comparison);
    CHECK(contains(page, "&lt;mine&gt;"));
    CHECK(!contains(page, "<mine>"));
    CHECK(contains(page, "Loop nest") == explains);
  }
}

TEST_CASE("explain counts a size that would not fit in memory, and shows the code") {
  const Workload workload("blur", {.size = {40000, 30000}});
  const NamedSchedule stored{"stored", ScheduleFile::parse("blur_x.compute_root();")};
  const ExplainResult result = explain(workload, stored, {.show = "loops"});
  CHECK(result.explanation.func("blur_x").points_computed == 40000.0 * 30002);
  CHECK(contains(result.code, "produce blur_x"));
  CHECK(result.code == show_code(workload, stored, "loops"));
  CHECK(json::parse(to_json(result))["code"] == result.code);
  CHECK(contains(to_html(result), "blur under stored, for an output of 40000×30000"));
  CHECK_THROWS_AS(show_code(workload, "root", "assembly"), Error);
}

TEST_CASE("check runs the workload's own inputs last, and a refusal points at its line") {
  const Workload workload("blur", {.inputs = {{"input", Tensor::random(DType::f32, {13, 37}, 5)}}});
  const CheckResult result = check(workload, "root");
  CHECK(result.passed());
  CHECK(result.sizes.back().size == "given");
  CHECK(describe_faults(result).empty());
  CHECK(contains(to_html(result), "root gives the reference&#39;s bits"));
  CHECK(json::parse(to_json(check(workload, "root", {.static_only = true})))["passed"] == true);
  const NamedSchedule misspelt{"mine", ScheduleFile::parse("\nblur_z.compute_root();", "mine.sched")};
  CHECK_THROWS_WITH_AS(check(workload, misspelt), Contains("mine.sched:2:1"), Error);
}

TEST_CASE("tune reports its best so far, and stops when it is told to") {
  const Workload workload("blur", {.size = {37, 13}});
  const NamedSchedule space{"mine", ScheduleFile::parse("param n = 8 in {2, 4, 8, 16};\nblur_y.vectorize(x, n);\n")};
  std::string first_file;
  std::size_t trials_by_then = 0;  // Several may be timed before the reference has run.
  const auto keep_first = [&](const TuneResult& so_far) {
    if (first_file.empty()) std::tie(first_file, trials_by_then) = std::pair(so_far.file, so_far.trials.size());
  };
  const TuneResult result = tune_schedule(workload, {.budget = 600,
                                                     .schedule = space,
                                                     .is_interrupted = [&] { return !first_file.empty(); },
                                                     .progress = keep_first});
  CHECK(!result.is_exhausted);
  CHECK(result.trials.size() == trials_by_then);
  CHECK(result.file == first_file);
  CHECK(result.file.starts_with("// Tuned for blur at 37x13 "));
  CHECK(ScheduleFile::parse(result.file).evaluate(workload.context()).directives.back().name == "vectorize");
  CHECK(json::parse(to_json(result))["schedule"] == result.file);
  CHECK(contains(to_html(result), "Tuning blur"));
}

}  // namespace
}  // namespace weft
