#include <doctest/doctest.h>
#include <weft/error.h>

#include <atomic>
#include <thread>

#include "dsl/kernel/compile/reference.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/windows/cases.h"

namespace weft::test {
namespace {

/// Returns whether any of the images needed the guarded variant.
bool check_window(const Algorithm& algorithm, const Schedule& schedule, const std::vector<Tensor>& images) {
  const Kernel kernel = compile(algorithm, schedule, Target("cuda")), reference = compile_reference(algorithm);
  for (const Tensor& image : images) check_run(kernel, {{"input", image}}, reference.run({{"input", image}}));
  return has_run_guarded(kernel);
}

Schedule schedule_of(const std::string& text) { return ScheduleFile::parse(text).evaluate(); }

TEST_SUITE("windows") {
  TEST_CASE("a window gives the reference's bits with every border, type and layout") {
    std::vector<WindowCase> cases = window_cases();
    std::ranges::copy(more_window_cases(), std::back_inserter(cases));
    std::atomic<std::size_t> next = 0;
    std::vector<std::jthread> threads;
    while (threads.size() < std::thread::hardware_concurrency()) {
      threads.emplace_back([&] {
        for (std::size_t i = next++; i < cases.size(); i = next++) {
          INFO(cases[i].name());
          CHECK_FALSE(check_window(cases[i].algorithm(), cases[i].schedule(), cases[i].inputs()));
        }
      });
    }
  }

  TEST_CASE("windows follow one another through stored Funcs") {
    const Schedule schedule = schedule_of(
        "stage_0.compute_root().gpu_tile(x, y, xi, yi, 8, 8); stage_2.compute_root().gpu_window(x, y, 2, 7);"
        "output.gpu_window(x, y, 8, input.height() / 4 + 1);");
    CHECK_FALSE(
        check_window(Algorithm("box_chain", {.params = {{"stages", "5"}}}), schedule,
                     {Tensor::random(DType::f32, {61, 1003, 2}, 1), Tensor::random(DType::f32, {32, 1020}, 2)}));
  }

  TEST_CASE("the guarded variant takes an output far outside a border, and more strips than a grid has") {
    const Schedule schedule = schedule_of("output.gpu_window(x, y, 4, 1);");
    CHECK_FALSE(check_window(Algorithm("extended_step"), schedule, {Tensor::random(DType::f32, {9, 41}, 1)}));
    CHECK(check_window(Algorithm("extended_step"), schedule, {Tensor::random(DType::f32, {9, 300}, 2)}));
    CHECK(check_window(Algorithm("box_chain"), schedule, {Tensor::random(DType::f32, {70001, 5}, 3)}));
  }
}

}  // namespace
}  // namespace weft::test
