#include "dsl/tools/check/check.h"

#include <doctest/doctest.h>
#include <weft/error.h>

#include <algorithm>

#include "dsl/tools/check/awkward_sizes.h"
#include "runtime/kernel/binding.h"

namespace weft::test {
namespace {

using doctest::Contains;
using Verdict = SizeResult::Verdict;

Schedule schedule_of(const std::string& text) { return ScheduleFile::parse(text, "my.sched").evaluate(); }

CheckResult check(const char* generator, const std::string& text, const CheckOptions& options = {},
                  const CheckInputs& inputs = {}) {
  return check_schedule(Algorithm(generator), schedule_of(text), Target(), options, inputs);
}

SizeResult first(const CheckResult& result, Verdict verdict) {
  REQUIRE(result.count(verdict) > 0);
  return *std::ranges::find(result.sizes, verdict, &SizeResult::verdict);
}

TEST_CASE("the sizes straddle each tile") {
  const auto includes = [](const std::vector<Size>& sizes, const std::vector<Size>& wanted) {
    for (const Size& size : wanted) CHECK_MESSAGE(std::ranges::count(sizes, size) == 1, format_size(size));
  };
  includes(awkward_sizes(Algorithm("peaks"), schedule_of("output.tile(x, y, xi, yi, 64, 10).vectorize(xi, 8);")),
           {{1, 1}, {7, 9}, {9, 11}, {63, 9}, {64, 10}, {65, 11}, {131, 1}, {1, 29}, {131, 29}});
  includes(awkward_sizes(Algorithm("crop"), schedule_of("output.tile(x, y, xi, yi, 16, 8);")),
           {{3, 5}, {17, 11}, {18, 12}, {19, 13}});
  includes(awkward_sizes(Algorithm("gemm"), schedule_of("output.tile(n, m, ni, mi, 32, 6);"
                                                        "product.update().split(k, ko, ki, 16);")),
           {{1, 1, 1, 1}, {1, 5, 31, 15}, {3, 7, 33, 17}});
}

TEST_CASE("a right schedule passes in both variants") {
  const CheckResult result =
      check("diamond", "output.tile(x, y, xi, yi, 8, 4).parallel(y); base.compute_at(output, x);", {},
            {.given = {{"input", Tensor::random(DType::f32, {9, 50, 2}, 1)}}});
  CHECK(result.passed());
  CHECK(result.epsilon == 0);
  CHECK(result.count(Verdict::agrees) == std::ssize(result.sizes));
  CHECK(result.sizes.front().guarded);
  CHECK(result.sizes.back().size == "given");
  CHECK(!result.sizes.back().guarded);
}

TEST_CASE("a reordered sum passes within the rounding bound") {
  const CheckResult result = check("sums", "total.fast_math().update().rfactor(r.y, v).compute_root();");
  CHECK(result.passed());
  CHECK(result.epsilon > 0);
  CHECK(result.sizes.back().max_abs_diff > 0);
}

TEST_CASE("a size that the schedule rules out gives way to one that it allows") {
  const CheckResult result = check("diamond", "output.vectorize(x, 8, RoundUp).bound(c, 0, 3);");
  CHECK(result.passed());
  const SizeResult skipped = first(result, Verdict::skipped);
  CHECK(skipped.size == "1x1x1");
  CHECK(skipped.instead == "8x1x3");
  CHECK(skipped.detail.starts_with("my.sched:1:"));
}

TEST_CASE("an output whose size follows no input takes the awkward sizes too") {
  const Tensors given = {{"table", Tensor::random(DType::u8, {7}, 1)}, {"output", shape_only(DType::u8, {100})}};
  const CheckResult result = check("squares", "output.vectorize(x, 8);", {}, {.given = given});
  CHECK(result.count(Verdict::agrees) == std::ssize(result.sizes));
  const auto smallest = std::ranges::find(result.sizes, "output=1", &SizeResult::size);
  REQUIRE(smallest != result.sizes.end());
  CHECK(smallest->guarded);
  CHECK(!result.sizes.back().guarded);
}

TEST_CASE("a planted wrong answer is traced to its Func and coordinate") {
  CHECK(check("false_promises", "copied.compute_root(); next.compute_root();").passed());

  // The first tile of `copied` ends at 7, and its element 8 is allocated but never written.
  const CheckResult result = check("false_promises", R"(
    next.compute_root().split(x, xo, xi, 8, GuardWithIf);
    copied.compute_at(next, xo).bound_storage(x, 16).store_in(Heap);)");
  CHECK(!result.passed());
  CHECK(result.sizes.front().verdict == Verdict::agrees);
  REQUIRE(result.difference);
  CHECK(result.traced);
  CHECK(result.difference->func == "next");
  CHECK(result.difference->coordinate == std::vector<std::int64_t>{7, 0});
  const SizeResult wrong = first(result, Verdict::differs);
  const Tensor input = random_inputs(Algorithm("false_promises"), parse_size(wrong.size)).at("input");
  CHECK(result.difference->expected == input.get({0, 8}));
  CHECK(result.difference->actual == -1);
  CHECK(wrong.detail.starts_with("output(x="));
}

TEST_CASE("a planted overread is caught at either end, though no output changes") {
  const CheckResult past = check("false_promises", "copied.compute_root().split(y, yo, yi, 4, RoundUp);");
  CHECK(!past.passed());
  CHECK(past.count(Verdict::differs) == 0);
  CHECK(first(past, Verdict::fails).size == "1x1");
  CHECK(first(past, Verdict::fails).detail.ends_with("bytes past the end of input"));

  const CheckResult before = check("false_promises", "copied.compute_root().align_bounds(y, 2, 1);");
  CHECK(first(before, Verdict::fails).detail.ends_with("bytes before input"));
}

TEST_CASE("a static check compiles both variants and runs neither") {
  const CheckOptions options{.static_only = true};
  CHECK(check("false_promises", "copied.compute_root().split(y, yo, yi, 4, RoundUp);", options).sizes.empty());
  CHECK_THROWS_WITH_AS(check("diamond", "output.vectorize(x);", options), Contains("my.sched:1:8"), Error);
  const Target cuda("cuda", "sm_80");
  // In the guarded variant, a thread's tile varies in both dimensions.
  const Schedule tiled =
      schedule_of("output.tile(x, y, xv, yv, 4, 4).gpu_tile(x, xi, 8); left.compute_at(output, xi);");
  CHECK(check_schedule(Algorithm("diamond"), tiled, cuda, options).epsilon == 0);
}

}  // namespace
}  // namespace weft::test
