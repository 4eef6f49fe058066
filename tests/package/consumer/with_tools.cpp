// Prints what the tools say of a built-in pipeline, whose shipped schedules must be found wherever Weft lies, and then
// a ramp, by the generator's file that is its argument.

#include <weft/check.h>
#include <weft/compare.h>
#include <weft/explain.h>
#include <weft/run.h>

#include <cstdio>

int main(int /*argc*/, char** argv) {
  const weft::Workload blur("blur", {.size = {64, 48}});
  const weft::Comparison comparison = weft::compare(blur, {"root", "strips"});
  for (const weft::ComparedSchedule& result : comparison.results)
    std::printf("%s %g\n", result.schedule.c_str(), result.max_abs_diff);
  std::printf("%s\n", weft::check(blur, "root").passed() ? "passed" : "failed");
  std::printf("%.15s\n", weft::to_html(weft::explain(blur, "root")).c_str());

  const weft::Tensor squares(weft::DType::f32, {11});
  for (int x = 0; x < 11; ++x) squares.set({x}, x * x);
  const weft::Tensor ramp = weft::run(weft::Workload(argv[1], {.inputs = {{"input", squares}}})).outputs.at("output");
  for (int x = 0; x < 11; ++x) std::printf("%g ", ramp.get({x}));
}
