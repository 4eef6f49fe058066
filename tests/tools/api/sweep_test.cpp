#include <doctest/doctest.h>
#include <weft/check.h>
#include <weft/compare.h>

#include <algorithm>

namespace weft {
namespace {

using doctest::Contains;

std::vector<std::string> names_in(const Comparison& comparison) {
  std::vector<std::string> names;
  names.reserve(comparison.results.size());
  for (const ComparedSchedule& result : comparison.results) names.push_back(result.name());
  return names;
}

TEST_CASE("commas make a list, unless they are escaped") {
  std::map<std::string, std::string> defines = {{"a", "1,2"}, {"b", "x\\,y"}, {"c", "x\\,y,z"}};
  CHECK(take_sweep(defines) == Sweep{{"a", {"1", "2"}}, {"c", {"x,y", "z"}}});
  CHECK(defines == std::map<std::string, std::string>{{"a", "1"}, {"b", "x,y"}, {"c", "x,y"}});
}

TEST_CASE("a sweep has a result for each combination that bears on a schedule") {
  const NamedSchedule plain{"<plain>", ScheduleFile::parse("")};
  const NamedSchedule split{"split",
                            ScheduleFile::parse("param rows = 1; output.split(y, yo, yi, rows, GuardWithIf);")};
  const Comparison comparison = compare(Workload("box_chain", {.size = {37, 13}}), {split, plain},
                                        {.explain = true, .sweep = {{"rows", {"5", "0"}}, {"stages", {"2", "1"}}}});
  REQUIRE(names_in(comparison) == std::vector<std::string>{"split, rows=5, stages=2", "split, rows=0, stages=2",
                                                           "<plain>, stages=2", "split, rows=5, stages=1",
                                                           "split, rows=0, stages=1", "<plain>, stages=1"});
  CHECK(comparison.agrees());
  for (const std::size_t first : {0, 3}) {
    const std::vector<ComparedSchedule>& results = comparison.results;
    CHECK(results[first].explanation->funcs.size() == (first == 0 ? 3 : 2));
    CHECK(std::ranges::count(results[first].explanation->loops, "yi in [0, 4]:", &LoopLine::text) == 1);
    CHECK(results[first + 1].refusal->code() == Error::bad_schedule);
    CHECK(results[first].is_fastest != results[first + 2].is_fastest);
  }
  CHECK(!comparison.fastest().refusal);
  CHECK(to_string(comparison).starts_with("schedule  rows  stages"));
  const std::string page = to_html(comparison);
  CHECK(page.c_str() == Contains("Time against rows"));
  CHECK(page.c_str() == Contains("<title>split, stages=1, rows=5: "));
  CHECK(page.find("<plain>") == std::string::npos);
}

TEST_CASE("a difference under fast_math says whether exact floats remove it") {
  const Workload workload(WEFT_SOURCE_DIR "/tests/tools/api/generators/scaled.cpp",
                          {.size = {37}, .defines = {{"gain", "1"}, {"cancels", "true"}}});
  const NamedSchedule fast{"fast", ScheduleFile::parse("fast_math();")};
  const Comparison comparison = compare(workload, {fast});
  CHECK(comparison.results[0].exact_floats == ExactFloats::agree);
  CHECK(describe_faults(comparison).c_str() == Contains("\nexact floats remove the difference"));
  CHECK(check(workload, fast).exact_floats == ExactFloats::agree);
}

}  // namespace
}  // namespace weft
