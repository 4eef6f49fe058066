#include <doctest/doctest.h>
#include <weft/compare.h>
#include <weft/progress.h>
#include <weft/run.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

namespace weft {
namespace {

TEST_CASE("a listener hears each step of a tool, and then its end") {
  std::vector<Progress> heard;
  int heard_late = 0;
  {
    const ProgressListener at_once([&](const Progress& progress) { heard.push_back(progress); }, 0);
    const ProgressListener never([&](const Progress&) { ++heard_late; }, HUGE_VAL);
    compare(Workload("blur", {.size = {37, 13}}), {"root"});
  }
  for (int done = 0; done <= 2; ++done) {
    CHECK(std::ranges::any_of(heard, [&](const Progress& progress) {
      return to_string(progress).starts_with("compiling kernels: " + std::to_string(done) + " of 2 (");
    }));
  }
  CHECK(std::ranges::count(heard, "timing root", &Progress::step) > 0);
  CHECK(heard.back().step.empty());
  CHECK(heard_late == 0);
}

TEST_CASE("a step that does not move on is reported once it has lasted") {
  std::promise<Progress> first;
  bool is_first = true;
  const ProgressStep step("waiting");
  const ProgressListener listener(
      [&](const Progress& progress) {
        if (std::exchange(is_first, false)) first.set_value(progress);
      },
      0.1);
  const Progress progress = first.get_future().get();
  CHECK(progress.step == "waiting");
  CHECK(progress.seconds >= 0.1);
}

TEST_CASE("a run that would take minutes is announced before it starts") {
  struct Announced : std::runtime_error {
    using runtime_error::runtime_error;
  };
  const auto stop = [](const std::string& note) { throw Announced(note); };
  const NamedSchedule serial{"serial", ScheduleFile::parse("")};
  const Workload large("gemm", {.size = {8192, 8192, 8192}, .on_note = stop});
  CHECK_THROWS_WITH_AS(run(large, serial), doctest::Contains(" minutes"), Announced);
  CHECK_THROWS_WITH_AS(compare(large, {serial}), doctest::Contains("serial takes the longest"), Announced);
  CHECK_NOTHROW(run(Workload("gemm", {.size = {37, 13, 5}, .on_note = stop}), serial));
}

}  // namespace
}  // namespace weft
