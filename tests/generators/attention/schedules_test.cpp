// Attention's schedules for the CPU and for ordinary GPU cores, against plain loops in f64.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>

#include <cmath>

#include "dsl/tools/explain/explain.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/attention.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/shipped.h"

namespace weft::test {
namespace {

/// Above every schedule's tiles.
const std::vector<AttentionShape> large = {
    {2, 4, 2, 67, 581, 67}, {1, 3, 1, 139, 131, 16, 72}, {1, 2, 2, 192, 192, 64}};
/// Below some tile, or with whole blocks of queries that see no key under a causal mask.
const std::vector<AttentionShape> small = {{1, 1, 1, 1, 1, 1},       {2, 6, 3, 1, 1100, 128}, {1, 9, 3, 1, 3, 64},
                                           {3, 2, 1, 5, 3, 7, 3},    {1, 2, 2, 61, 1, 24},    {1, 4, 1, 7, 70, 40, 8},
                                           {1, 1, 1, 49, 49, 3, 17}, {1, 2, 1, 251, 131, 64}};

Kernel kernel_of(const Variant& variant) {
  return compile(variant.algorithm, variant.schedule, variant.selection.target);
}

void check_against_reference(const Kernel& kernel, const Tensors& inputs, const AttentionRules& rules,
                             double epsilon = inexact) {
  const std::string shapes = fmt::format("q {}, v {}", describe(inputs.at("q")), describe(inputs.at("v")));
  CAPTURE(shapes);
  check_run(kernel, inputs, {{"output", reference_attention(inputs, rules).to(inputs.at("q").type())}}, epsilon);
}

/// Each head has one kind of trouble, so that none hides another.
Tensors with_special_values(DType type) {
  Tensors inputs = attention_inputs({1, 6, 6, 131, 131, 64}, type);
  inputs.at("q").set({0, 0, 50, 3}, NAN);
  inputs.at("k").set({0, 1, 70, 0}, NAN);
  inputs.at("k").set({0, 2, 0, 5}, INFINITY);  // A score of +∞ or −∞, by the sign of q. The first query has no other.
  inputs.at("q").set({0, 2, 0, 5}, -1);
  inputs.at("v").set({0, 3, 100, 9}, NAN);  // Earlier queries must not see it.
  inputs.at("v").set({0, 4, 20, 1}, INFINITY);
  inputs.at("v").set({0, 4, 90, 1}, -INFINITY);
  for (std::int64_t token = 0; token < 131; ++token) {  // Scores of about ±112, which exp cannot take unshifted.
    inputs.at("q").set({0, 5, token, 0}, token % 2 == 0 ? 30 : -30);
    inputs.at("k").set({0, 5, token, 0}, 30);
  }
  return inputs;
}

void check_schedule_of_attention(const Variant& variant) {
  const Kernel kernel = kernel_of(variant);
  const DType type = variant.selection.type;
  const AttentionRules rules{.causal = !variant.selection.params.contains("causal")};
  for (const AttentionShape& shape : large) check_against_reference(kernel, attention_inputs(shape, type), rules);
  check_against_reference(kernel, with_special_values(type), rules, 0x1p-13);
  CHECK_MESSAGE(!has_run_guarded(kernel), "the large sizes miss this schedule's fast code");
  for (const AttentionShape& shape : small) check_against_reference(kernel, attention_inputs(shape, type), rules);
}

Tensor integer(int value) {
  Tensor scalar(DType::i32, {});
  scalar.set({}, value);
  return scalar;
}

/// Runs a schedule of attention's on the generator `windowed`.
void check_schedule_of_windowed(const Variant& variant) {
  const Kernel kernel = compile(Algorithm("windowed"), variant.schedule, variant.selection.target);
  for (const AttentionShape& shape : {large[0], large[1], small[1], small[3], small[6]}) {
    // The last two leave no query a key.
    for (const auto& [window, lag] : {std::pair{40, 0}, {1, 2}, {150, -9}, {0, 0}, {30, 2000}}) {
      CAPTURE(window);
      Tensors inputs = attention_inputs(shape, DType::f32);
      const Tensor bias = Tensor::random(DType::f32, {shape.heads, shape.keys}, 4);
      inputs.insert({{"bias", bias}, {"window", integer(window)}, {"lag", integer(lag)}});
      const auto score = [&](double x, const ScoreAt& at) {
        return 2 * std::tanh(x / 2) + bias.get({at.head, at.key});
      };
      const auto visible = [&, window = window, lag = lag](const ScoreAt& at) {
        const std::int64_t age = (shape.keys - at.key) - (shape.queries - at.query) - lag;
        return age >= 0 && age < window;
      };
      check_against_reference(kernel, inputs, {.causal = false, .score = score, .visible = visible});
    }
  }
}

Schedule shipped(const Algorithm& algorithm, const std::string& name) {
  const ScheduleContext context = schedule_context(algorithm, Target());
  return find_schedule("attention", name, context).file.evaluate(context);
}

TEST_CASE("the blocked schedules skip hidden keys, and their memory grows only with the length") {
  const Algorithm causal("attention"), full("attention", {.params = {{"causal", "false"}}}), sliding("sliding");
  for (const char* name : {"fastest", "blocked"}) {
    CAPTURE(name);
    const auto explain = [&](const Algorithm& algorithm, std::int64_t tokens) {
      const Shape shape = {1, 8, tokens, 64};
      const Problem problem{{{"q", shape}, {"k", shape}, {"v", shape}, {"output", shape}}, {}};
      return explain_schedule(algorithm, shipped(algorithm, name), Target(), problem);
    };
    const Explanation masked = explain(causal, 2048);
    CHECK(masked.ops_per_output < 0.55 * explain(full, 2048).ops_per_output);
    CHECK(explain(sliding, 2048).func("dots").points_computed < 0.1 * masked.func("dots").points_computed);
    CHECK(explain(causal, 4096).peak_bytes <= 2 * masked.peak_bytes);
  }
}

TEST_SUITE("cpu") {
  TEST_CASE("every CPU schedule") { for_each_variant({"attention"}, check_schedule_of_attention); }

  TEST_CASE("the exact schedules give the same bits") {
    const Algorithm algorithm("attention");
    const Tensors inputs = attention_inputs(large[0], DType::f32);
    const auto run = [&](const char* name) { return compile(algorithm, shipped(algorithm, name)).run(inputs); };
    CHECK(difference(run("blocked"), run("materialised")) == "");  // NOLINT(readability-container-size-empty)
  }
}

TEST_SUITE("opencl") {
  TEST_CASE("every GPU schedule") { for_each_variant({"attention", Target("opencl")}, check_schedule_of_attention); }
}

TEST_SUITE("variants") {
  TEST_CASE("the default schedule on a user's variant") {
    for_each_variant({.prefix = "attention", .defaults_only = true}, check_schedule_of_windowed);
  }
  TEST_CASE("the default schedule on bf16 with no mask") {
    for_each_variant(
        {.prefix = "attention", .type = DType::bf16, .defaults_only = true, .params = {{"causal", "false"}}},
        check_schedule_of_attention);
  }
}

TEST_SUITE("full") {
  TEST_CASE("every schedule with no mask, and on a user's variant") {
    for (const char* name : {"cpu", "opencl"}) {
      const Target target(name);
      for_each_variant({.prefix = "attention", .target = target, .params = {{"causal", "false"}}},
                       check_schedule_of_attention);
      for_each_variant({"attention", target}, check_schedule_of_windowed);
    }
  }
  TEST_CASE("every CPU schedule on f16 and bf16") {
    for (const DType type : {DType::f16, DType::bf16}) {
      for_each_variant({.prefix = "attention", .type = type}, check_schedule_of_attention);
    }
  }
}

}  // namespace
}  // namespace weft::test
