// Calls the tools on a user's generator file, as a program that has only the public headers would.

#include <doctest/doctest.h>
#include <weft/compare.h>
#include <weft/export.h>
#include <weft/list.h>
#include <weft/run.h>

namespace weft {
namespace {

const std::string file = WEFT_SOURCE_DIR "/tests/tools/api/generators/scaled.cpp";

TEST_CASE("a generator's file takes a parameter, a scalar and a tensor, and runs under its own schedule") {
  const Tensor input = Tensor::random(DType::i16, {37}, 3), gain(DType::i32, {});
  gain.set({}, 3);
  const Workload workload(file, {.inputs = {{"input", input}, {"gain", gain}}, .defines = {{"offset", "7"}}});
  CHECK(describe_pipeline(workload).params.at("offset") == "7");
  const RunResult result = run(workload);
  CHECK(result.schedule == "own");
  for (std::int64_t x = 0; x < 37; ++x) CHECK(result.outputs.at("output").get({x}) == 3 * input.get({x}) + 7);
  CHECK_THROWS_WITH_AS(run(Workload(file, {.inputs = {{"input", input}, {"gain", gain}}, .defines = {{"gain", "2"}}})),
                       "the scalar gain is given twice", Error);
}

TEST_CASE("run returns the outputs of one launch, even of a kernel that adds to them") {
  const Tensor input = Tensor::random(DType::i16, {37}, 3);
  const Workload workload(file, {.inputs = {{"input", input}}, .defines = {{"gain", "2"}, {"accumulates", "true"}}});
  const Tensor output = run(workload).outputs.at("output");
  for (std::int64_t x = 0; x < 37; ++x) CHECK(output.get({x}) == 2 * input.get({x}));
}

TEST_CASE("an exported schedule gives what the generator's own does") {
  const Workload workload(file, {.size = {37}, .defines = {{"gain", "2"}}});
  const NamedSchedule exported{"exported", ScheduleFile::parse(export_schedule(workload))};
  CHECK(to_string(workload.evaluate(exported)).find("vectorize") != std::string::npos);
  const Comparison comparison = compare(workload, {"own", exported});
  REQUIRE(comparison.results.size() == 2);
  for (const ComparedSchedule& result : comparison.results) CHECK(result.mismatch.empty());
}

}  // namespace
}  // namespace weft
