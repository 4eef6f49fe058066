// Schedules whose bounds only the arguments decide, or whose guarded form cannot be compiled.

#include "tests/support/kernels/run_time_sizes.h"

#include <doctest/doctest.h>
#include <weft/ahead_of_time.h>

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/lower.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/scratch_folder.h"

namespace weft::test {
namespace {

TEST_SUITE_BEGIN("answers");

TEST_CASE("a block's memory and threads, and a thread's storage, may follow a scalar") {
  check_sizes_that_follow_a_scalar(Target("opencl"));
}

TEST_CASE("plain loops stand in where the guarded ones cannot be compiled") {
  const Algorithm algorithm("row_window");
  const Target cpu;
  // A guarded tile of `total` has no constant width to unroll once the tile's own loop is split.
  const Schedule schedule = ScheduleFile::parse(R"(
      output.split(x, x, xi, 32).vectorize(xi, 8);
      total.compute_at(output, x).vectorize(x, 8).unroll(x).update().reorder(x, r).vectorize(x, 8).unroll(x);
      shifted.in().compute_at(output, y).split(x, x, xi, 32).vectorize(xi, 8).unroll(xi);
      shifted.compute_at(shifted.in(), x).vectorize(x, 8).unroll(x);)")
                                .evaluate();
  CHECK_THROWS_AS(lower(apply_schedule(algorithm, schedule, cpu, Tails::guarded), {"kernel", halide_target(cpu)}),
                  Error);
  const Kernel kernel = compile(algorithm, schedule);
  check_row_window(kernel, {3, 70}, 2);
  CHECK(!has_run_guarded(kernel));
  for (const Shape& shape : {Shape{1, 1}, Shape{19, 31}}) check_row_window(kernel, shape, 5);
  CHECK(has_run_guarded(kernel));

  const ScratchFolder folder;
  compile_ahead_of_time(algorithm, schedule, cpu, "window", folder.path());
  CHECK(exists(folder.path() / "window_guarded.o"));
}

TEST_CASE("a predicate keeps reads in bounds, and gives the output the input's size") {
  const std::pair<const char*, const char*> schedules[] = {
      {"", "cpu"},
      {"scaled.compute_root().vectorize(x, 4); output.update().vectorize(x, 4);", "cpu"},
      {"output.update().split(x, x, xi, 4).reorder(xi, r, x); scaled.compute_at(output, r);", "cpu"},
      {"output.gpu_tile(x, xi, 8).update().gpu_tile(x, xi, 8);", "opencl"},
  };
  for (const auto& [text, target] : schedules) {
    INFO(std::string(text));
    const Kernel kernel = compile(Algorithm("masked_window"), ScheduleFile::parse(text), Target(target));
    for (const int width : {1, 9, 21}) {
      const Tensor input = Tensor::random(DType::i32, {3, width}, 1), expected(DType::i32, {3, width});
      for (int i = 0; i < input.size(); ++i) {
        int total = 0;
        for (int d = std::max(-2, -(i % width)); d <= 2 && i % width + d < width; ++d)
          total += (input.data<std::int32_t>()[i + d] % 100 + 100) % 100 * (d + 3);
        expected.data<std::int32_t>()[i] = total;
      }
      check_run(kernel, {{"input", input}}, {{"output", expected}});
    }
  }
}

TEST_CASE("bounds are inferred through the floats in an index") {
  const Tensor input = Tensor::random(DType::i32, {100}, 1), expected(DType::i32, {100});
  for (int x = 0; x < 100; ++x) expected.set({x}, (input.data<std::int32_t>()[x / 3] % 100 + 100) % 100 * 2);
  const ScheduleFile on_gpu =
      ScheduleFile::parse("fast_math(); doubled.compute_root().gpu_tile(x, xi, 32); output.gpu_tile(x, xi, 32);");
  for (const char* form : {"0", "1", "2"}) {
    INFO(std::string(form));
    const Algorithm algorithm("float_indices", {.params = {{"form", form}}});
    check_run(compile(algorithm, ScheduleFile::parse("output.split(x, x, xi, 8); doubled.compute_at(output, x);")),
              {{"input", input}}, {{"output", expected}});
    CHECK_NOTHROW(compile(algorithm, on_gpu, Target("cuda", "sm_80")));
  }
}

TEST_SUITE_END;

}  // namespace
}  // namespace weft::test
