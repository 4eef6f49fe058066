// Flash attention against plain loops in f64.

#include "tests/support/kernels/attention.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>
#include <weft/error.h>

#include <cmath>
#include <random>

#include "dsl/tools/measure/agreement.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/gpu/tensor_core/cases.h"

namespace weft::test {
namespace {

const std::string on_wgmma = "flash_attention(128, 32, Wgmma)",
                  on_mma_sync = "flash_attention(32, 32, MmaSync).warps(4)";
const std::string decoding = "flash_attention(16, 32, MmaSync).warps(2, FullCol).split_k(3)";

Tensor mapped(const Tensor& tensor, const std::function<double(const Shape&, double)>& change) {
  const Tensor result(tensor.type(), tensor.shape());
  Shape at(tensor.rank());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    for (std::int64_t d = tensor.rank() - 1, rest = i; d >= 0; rest /= tensor.shape()[d--])
      at[d] = rest % tensor.shape()[d];
    result.set(at, change(at, tensor.get(at)));
  }
  return result;
}

/// Later keys are larger, so that a row's peak keeps moving and no weights are alike.
Tensors peaked_inputs(const AttentionShape& shape, DType type) {
  Tensors inputs = attention_inputs(shape, type);
  inputs["k"] = mapped(inputs["k"], [&](const Shape& at, double x) { return x * (1 + 12.0 * at[2] / shape.keys); });
  return inputs;
}

/// The weights and the result are each rounded once.
void check_output(const Kernel& kernel, const Tensors& inputs, const std::function<double(const Shape&)>& expected) {
  const Tensors arguments = kernel.prepare(inputs);
  poison(arguments.at("output"));
  kernel.launch(arguments);
  const double bound = inputs.at("q").type() == DType::f16 ? 0x1p-8 : 0x1p-5;
  std::string wrong;
  mapped(arguments.at("output").to(Device::cpu), [&](const Shape& at, double value) {
    const double wanted = expected(at);
    const bool right = std::isnan(wanted)                  ? std::isnan(value)
                       : wanted == 0 || std::isinf(wanted) ? value == wanted
                                                           : std::abs(value - wanted) <= bound;
    if (!right && wrong.empty()) wrong = fmt::format("[{}] is {}, not {}", fmt::join(at, ", "), value, wanted);
    return 0;
  });
  CHECK_MESSAGE(wrong.empty(), wrong);
}

void check_attention(const Kernel& kernel, const Tensors& inputs, bool causal) {
  const Tensor expected = reference_attention(inputs, {.causal = causal});
  check_output(kernel, inputs, [&](const Shape& at) { return expected.get(at); });
}

Kernel attention_kernel(const std::string& schedule, DType type, bool causal) {
  return cuda_kernel("attention", {.type = type, .params = {{"causal", causal ? "true" : "false"}}}, schedule);
}

Job shapes_job(const std::string& schedule, DType type, bool causal, const std::vector<AttentionShape>& shapes) {
  return {fmt::format("{} {} causal={}", schedule, to_string(type), causal), [=] {
            const Kernel kernel = attention_kernel(schedule, type, causal);
            for (const AttentionShape& s : shapes) {
              INFO(fmt::format("{}x{}/{}x{}/{}x{}/{}", s.batch, s.heads, s.shared_heads, s.queries, s.keys, s.head_size,
                               s.value_size));
              check_attention(kernel, peaked_inputs(s, type), causal);
            }
            CHECK(!has_run_guarded(kernel));
          }};
}

Job spelt_job(const std::string& form, const std::string& directives) {
  return {form + " " + directives, [=] {
            const Kernel kernel =
                cuda_kernel("spelt", {.type = DType::f16, .params = {{"form", form}}}, "weighted." + directives + ";");
            const Tensors plain = attention_inputs({2, 4, 2, 21, 75, 16, 24}, DType::f16);
            Tensors inputs = random_tensors(DType::f32, {{"bias", {21, 75}}, {"gate", {24}}});
            for (const auto& [name, tensor] : plain) {
              const Shape& shape = tensor.shape();
              inputs[name] = mapped(Tensor(DType::f16, {shape[0], shape[2], shape[1], shape[3]}),
                                    [&](const Shape& at, double) { return tensor.get({at[0], at[2], at[1], at[3]}); });
            }
            // With a finite mask and no key, every weight is the same.
            const std::array lengths = {70, form == "finite" ? 0 : 9};
            inputs["lengths"] =
                mapped(Tensor(DType::i32, {2}), [&](const Shape& at, double) { return lengths.at(at[0]); });
            const Tensor expected = reference_attention(
                plain, {.causal = false, .score = [&](double score, const ScoreAt& at) {
                          return at.key < lengths.at(at.batch) ? inputs["bias"].get({at.query, at.key}) - score : -1e30;
                        }});
            check_output(kernel, inputs, [&](const Shape& at) {
              return inputs["gate"].get({at[3]}) * expected.get({at[0], at[2] + 1, at[1], at[3]});
            });
          }};
}

Job local_job(const std::string& directives, std::int64_t tokens, int window) {
  return {"local " + directives, [=] {
            const Kernel kernel = cuda_kernel("local_attention", {.type = DType::f16}, "weighted." + directives + ";");
            const Tensors plain = peaked_inputs({1, 2, 2, tokens, tokens, 24}, DType::f16);
            Tensors inputs;
            for (const auto& [name, tensor] : plain) {
              inputs[name] = mapped(Tensor(DType::f16, {2, tokens, 24}),
                                    [&](const Shape& at, double) { return tensor.get({0, at[0], at[1], at[2]}); });
            }
            inputs["slope"] =
                mapped(Tensor(DType::f32, {2}), [](const Shape& at, double) { return 0.125 / (1.0 + at[0]); });
            inputs["cap"] = mapped(Tensor(DType::f32, {}), [](const Shape&, double) { return 5; });
            inputs["window"] = mapped(Tensor(DType::i32, {}), [&](const Shape&, double) { return window; });
            const Tensor expected = reference_attention(
                plain, {.score =
                            [](double score, const ScoreAt& at) {
                              return 5 * std::tanh(score / 5) - 0.125 / (1.0 + at.head) * (at.query - at.key);
                            },
                        .visible = [&](const ScoreAt& at) { return at.key > at.query - window; }});
            check_output(kernel, inputs, [&](const Shape& at) { return expected.get({0, at[0], at[1], at[2]}); });
          }};
}

std::string on_weighted(const std::string& directives) { return "weighted." + directives + ";"; }

TEST_SUITE("attention") {
  TEST_CASE("each kernel, with grouped heads, ragged tiles and rows that see nothing") {
    const std::vector<AttentionShape> shapes = {{1, 1, 1, 1, 1, 16}, {1, 2, 1, 140, 100, 24}, {2, 3, 1, 5, 70, 72, 40}};
    run_jobs(
        {shapes_job(on_weighted(on_wgmma), DType::bf16, true, shapes),
         shapes_job(on_weighted(on_mma_sync), DType::f16, true, shapes),
         shapes_job(on_weighted(decoding), DType::f16, false, {{2, 6, 2, 1, 150, 32}, {1, 20, 1, 1, 40, 16, 136}})});
  }

  TEST_CASE("a user's own score, mask and epilogue") {
    run_jobs({spelt_job("normalised", decoding), local_job(on_wgmma, 200, 37)});
  }
}

TEST_SUITE("full") {
  TEST_CASE("attention in each spelling") {
    std::vector<Job> jobs = {local_job(on_mma_sync, 150, 40)};
    for (const char* form : {"normalised", "unshifted", "finite", "late"}) {
      for (const std::string& directives : {on_wgmma, on_mma_sync}) jobs.push_back(spelt_job(form, directives));
    }
    run_jobs(jobs);
  }

  TEST_CASE("attention under each setting") {
    std::vector<Job> jobs;
    for (const char* directives :
         {"flash_attention(64, 16, Wgmma).pipeline(1)", "flash_attention(192, 48, Wgmma).pipeline(3)",
          "flash_attention(128, 64, Wgmma).warp_specialize(Cooperative)",
          "flash_attention(64, 16, MmaSync).warps(2).pipeline(1)",
          "flash_attention(48, 48, MmaSync).warps(9).pipeline(3).split_k(2)"}) {
      jobs.push_back(
          shapes_job(on_weighted(directives), DType::f16, true, {{1, 4, 2, 200, 170, 16}, {1, 1, 1, 70, 90, 96}}));
    }
    run_jobs(jobs);
  }

  TEST_CASE("decoding's keys are divided among warps, among a cluster, and through scratch memory") {
    run_jobs({shapes_job(on_weighted("flash_attention()"), DType::bf16, true,
                         {{1, 3, 1, 1, 100, 64}, {1, 8, 2, 2, 450, 128, 72}, {1, 4, 1, 3, 2900, 24}})});
  }

  TEST_CASE("attention takes any head in its guarded kernel, and says when one is too wide") {
    const Kernel kernel = attention_kernel(on_weighted(on_wgmma), DType::f16, true);
    check_attention(kernel, peaked_inputs({2, 4, 2, 37, 45, 13, 7}, DType::f16), true);
    CHECK(has_run_guarded(kernel));
    for (const AttentionShape& wide :
         {AttentionShape{1, 2, 1, 300, 200, 256}, {1, 4, 1, 1, 90, 136}, {1, 1, 1, 5, 40, 131}})
      check_attention(kernel, attention_inputs(wide, DType::f16), true);
    CHECK_THROWS_WITH_AS(kernel.run(attention_inputs({1, 1, 1, 4, 4, 264}, DType::f16)), doctest::Contains("up to 256"),
                         Error);
  }

  TEST_CASE("a NaN or an infinite score spoils only the rows that see it") {
    for (const std::string& directives : {on_wgmma, decoding}) {
      Tensors inputs = attention_inputs({1, 2, 2, 50, 50, 16}, DType::f16);
      inputs["k"].set({0, 0, 40, 3}, NAN);
      inputs["k"].set({0, 1, 20, 3}, INFINITY);
      check_attention(attention_kernel(on_weighted(directives), DType::f16, true), inputs, true);
    }
  }

  TEST_CASE("a NaN or an infinity among the values spoils only the rows that see it") {
    for (const std::string& directives : {on_wgmma, decoding}) {
      Tensors inputs = peaked_inputs({1, 4, 2, 50, 60, 24}, DType::f16);
      inputs["v"].set({0, 0, 40, 3}, NAN);
      inputs["v"].set({0, 1, 59, 17}, -HUGE_VAL);
      check_attention(attention_kernel(on_weighted(directives), DType::f16, true), inputs, true);
    }
  }
}

TEST_SUITE("device") {
  TEST_CASE("every shipped flash schedule, at each head size and at random lengths") {
    std::mt19937 random(7);
    const auto up_to = [&](int most) { return static_cast<std::int64_t>(1 + random() % most); };
    std::vector<Job> jobs = {local_job("flash_attention()", 1500, 300)};
    for (const DType type : {DType::f16, DType::bf16}) {
      const ScheduleContext context = schedule_context(Algorithm("attention", {.type = type}), Target("cuda"));
      for (const auto& [name, file] : applicable_schedules("attention", context)) {
        if (!name.starts_with("flash")) continue;
        std::vector<AttentionShape> shapes = {
            {2, 8, 2, 1, 3001, 128}, {3, 48, 6, 300, 310, 16}, {1, 1, 1, 1100, 1100, 64}};
        for (std::int64_t size = 16; size <= 128; size += 8) {
          const std::int64_t shared = up_to(2);
          shapes.push_back({up_to(2), shared * up_to(3), shared, up_to(size % 24 == 0 ? 4 : 400), up_to(500), size});
        }
        for (const bool causal : {true, false})
          jobs.push_back(shapes_job(to_string(file.evaluate(context)), type, causal, shapes));
      }
    }
    REQUIRE(jobs.size() > 8);
    run_jobs(jobs);
  }
}

}  // namespace
}  // namespace weft::test
