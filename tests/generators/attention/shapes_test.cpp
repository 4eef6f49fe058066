// Attention's sizes, the shapes that it refuses, and the bound that its results are held to.

#include <doctest/doctest.h>
#include <weft/catalog.h>
#include <weft/compile.h>
#include <weft/describe.h>
#include <weft/error.h>

#include <set>

#include "dsl/kernel/lower/floats/settle_floats.h"
#include "dsl/tools/check/awkward_sizes.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/kernel/argument_shapes.h"

namespace weft::test {
namespace {

using doctest::Contains;

TEST_CASE("a size is q's shape, then the heads and the tokens of k and v") {
  const Algorithm algorithm("attention");
  const auto shapes = [](const Shape& q, const Shape& shared) {
    return Shapes{{"q", q}, {"k", shared}, {"v", shared}};
  };
  CHECK(input_shapes(algorithm, {}) == shapes({1, 8, 1024, 64}, {1, 8, 1024, 64}));
  CHECK(input_shapes(algorithm, {2, 6, 50, 16}) == shapes({2, 6, 50, 16}, {2, 6, 50, 16}));
  CHECK(input_shapes(algorithm, {2, 6, 50, 16, 3}) == shapes({2, 6, 50, 16}, {2, 3, 50, 16}));
  CHECK(input_shapes(algorithm, {2, 6, 1, 16, 1, 70}) == shapes({2, 6, 1, 16}, {2, 1, 70, 16}));
  CHECK_THROWS_WITH_AS(input_shapes(algorithm, {50, 16}), Contains("write BxHxTxD"), Error);
  CHECK(input_shapes(Algorithm("windowed"), {2, 6, 1, 16, 1, 70}).at("bias") == Shape{6, 70});
}

TEST_CASE("shapes and types that do not go together are refused by name") {
  const Algorithm algorithm("attention");
  const auto output = [&](const Shape& q, const Shape& k, const Shape& v) {
    return infer_output_shapes(signature(algorithm), {{"q", q}, {"k", k}, {"v", v}}, {}, {}).at("output");
  };
  const auto refuses = [&](const Shape& q, const Shape& k, const Shape& v, const char* message) {
    CHECK_THROWS_WITH_AS(output(q, k, v), Contains(message), Error);
  };
  const Shape q = {2, 6, 5, 16}, k = {2, 3, 9, 16};
  CHECK(output(q, k, {2, 3, 9, 8}) == Shape{2, 6, 5, 8});
  refuses({2, 7, 5, 16}, k, k, "its axis 1 must be a multiple of 3, which is axis 1 of k");
  refuses({2, 2, 5, 16}, k, k, "its axis 1 must be a multiple of 3, which is axis 1 of k");
  refuses(q, {2, 3, 9, 8}, k, "its axis 3 must be 16, as axis 3 of q");
  refuses(q, {1, 3, 9, 16}, k, "its axis 0 must be 2, as axis 0 of q");
  refuses(q, k, {2, 3, 8, 16}, "its axis 2 must be 9, as axis 2 of k");
  refuses(q, k, {2, 6, 9, 16}, "its axis 1 must be 3, as axis 1 of k");
  CHECK_THROWS_WITH_AS(Algorithm("attention", {.types = {{"k", DType::f16}}}), Contains("the same type"), Error);
  CHECK_THROWS_WITH_AS(Algorithm("attention", {.type = DType::i32}), Contains("f32, f16 or bf16"), Error);
}

TEST_CASE("the awkward sizes straddle a tile with both the queries and the keys") {
  const Algorithm algorithm("attention");
  const Schedule schedule =
      ScheduleFile::parse("output.split(query, qo, qi, 48);").evaluate(schedule_context(algorithm, Target()));
  std::set<std::pair<std::int64_t, std::int64_t>> lengths;
  for (const Size& size : awkward_sizes(algorithm, schedule)) {
    CHECK_NOTHROW(infer_output_shapes(signature(algorithm), input_shapes(algorithm, size), {}, {}));
    lengths.emplace(size[2], size[5]);
  }
  for (const auto& [queries, keys] : {std::pair{1, 1}, {47, 49}, {49, 47}, {48, 48}}) {
    CHECK(lengths.contains({queries, keys}));
  }
}

TEST_CASE("flash attention has the bound of the type that it rounds its weights to, and ordinary cores that of f32") {
  const auto epsilon = [](const char* name, DType type) {
    const Target target("cuda", "sm_90a");
    const Algorithm algorithm("attention", {.type = type});
    const ScheduleContext context = schedule_context(algorithm, target);
    const Schedule schedule = find_schedule("attention", name, context).file.evaluate(context);
    return rounding_epsilon(apply_schedule(algorithm, schedule, target));
  };
  CHECK(epsilon("flash", DType::f16) == 0x1p-8);
  CHECK(epsilon("flash", DType::bf16) == 0x1p-5);
  CHECK(epsilon("gpu_materialised", DType::bf16) == 0x1p-13);
}

TEST_CASE("a row of large values may have larger errors, and the others may not") {
  const Tensor reference(DType::f32, {1000, 4});
  for (std::int64_t i = 0; i < 4000; ++i) reference.set({i / 4, i % 4}, i == 0 ? 0 : i < 4 ? 1 : 0.01);
  const auto passes = [&](const Shape& index, bool by_row) {
    const Tensor actual(DType::f32, {1000, 4});
    actual.copy_from(reference);
    actual.set(index, reference.get(index) + 0.01);
    return !compare_tensors(actual, reference, 0x1p-5, 0, by_row).mismatch;
  };
  CHECK(passes({0, 0}, /*by_row=*/true));
  CHECK_FALSE(passes({0, 0}, /*by_row=*/false));
  CHECK_FALSE(passes({1, 0}, /*by_row=*/true));
}

}  // namespace
}  // namespace weft::test
