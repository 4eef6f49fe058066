#include "dsl/kernel/schedule/writer.h"

#include <doctest/doctest.h>

namespace weft::test {
namespace {

TEST_CASE("the writer lays out a file that evaluates to its calls") {
  ScheduleWriter out;
  out.comment("Two\nlines \\");
  out.require({"cpu"});
  out.param("rows", 4, {2, 4});
  out.on("").add("fast_math");
  Chain& first = out.on("f");
  out.on("unused");
  out.bind("copy", "g").add("in").add("compute_at", "f", "y");
  out.on_each("stage", {"g", update_of("g")}).add("reorder", std::vector<std::string>{"y", "x"}, "");
  first.add("split", "y", "y", "yi", "rows * 2").add("update").add("unroll", "x", 3);
  CHECK(out.text() ==
        "// Two lines  \nrequires cpu;\n\nparam rows = 4 in {2, 4};\nfast_math();\n"
        "f.split(y, y, yi, rows * 2)\n    .update().unroll(x, 3);\n"
        "auto copy = g.in().compute_at(f, y);\n"
        "for (auto stage : {g, g.update(0)}) stage.reorder(y, x);\n");
  const Schedule schedule = ScheduleFile::parse(with_values(out.text(), {{"rows", "16"}})).evaluate();
  REQUIRE(schedule.directives.size() == 7);
  CHECK(schedule.directives[1].arguments.back().integer == 32);
}

TEST_CASE("the writer wraps long chains and long lists") {
  ScheduleWriter out;
  std::vector<std::string> funcs;
  for (int i = 0; i < 40; ++i) funcs.push_back("stage_" + std::to_string(i));
  Chain& calls = out.on_each("f", funcs);
  for (int i = 0; i < 30; ++i) calls.add("split", "x", "x", "x" + std::to_string(i), 2);
  const std::string text = out.text();
  for (std::size_t start = 0; start < text.size(); start = text.find('\n', start) + 1) {
    CHECK(text.find('\n', start) - start <= 110);
  }
  CHECK(ScheduleFile::parse(text).evaluate().directives.size() == 40 * 30);
}

}  // namespace
}  // namespace weft::test
