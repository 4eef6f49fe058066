// Schedules of a plain product, at awkward sizes.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>
#include <weft/error.h>

#include <random>

#include "dsl/kernel/apply/apply.h"
#include "tests/gpu/tensor_core/cases.h"

namespace weft::test {
namespace {

/// Ragged on every side, with fewer steps than stages, and with one row.
const std::vector<Extents> aligned = {{264, 280, 200}, {136, 104, 24}, {8, 24, 8}};

Tensors biased_inputs(const Extents& size, DType type) {
  return random_tensors(type, {{"a", {2, size.m, size.k}}, {"b", {size.k, size.n}}, {"bias", {size.n}}});
}

Case layout_case(const std::string& schedule, DType type, bool a_transposed, bool b_transposed) {
  const auto inputs = [=](const Extents& size, DType element) {
    return random_tensors(element, {{"a", a_transposed ? Shape{size.k, size.m} : Shape{size.m, size.k}},
                                    {"b", b_transposed ? Shape{size.n, size.k} : Shape{size.k, size.n}}});
  };
  return {
      .generator = "layouts",
      .schedule = (type == DType::f32 ? "fast_math(); product." : "product.") + schedule + ";",
      .inputs = inputs,
      .sizes = aligned,
      .type = type,
      .params = {{"a_transposed", fmt::format("{}", a_transposed)}, {"b_transposed", fmt::format("{}", b_transposed)}},
      .stays_fast = true};
}

std::string random_directives(std::mt19937& random) {
  const auto pick = [&](const std::vector<std::string>& choices) { return choices[random() % choices.size()]; };
  const bool wgmma = random() % 3 != 0;
  std::string text =
      "tensor_core(" + (wgmma ? pick({"64", "128", "192", "256"}) : pick({"16", "32", "48", "64", "128"}));
  text += ", " + pick({"8", "24", "32", "48", "64", "96", "128", "160", "256"});
  text += ", " + pick({"16", "32", "48", "64", "128"}) + (wgmma ? ", Wgmma)" : ", MmaSync)");
  const auto maybe = [&](const std::string& directive, const std::vector<std::vector<std::string>>& arguments) {
    if (random() % 2 == 0) return;
    std::vector<std::string> chosen;
    std::ranges::transform(arguments, std::back_inserter(chosen), pick);
    text += fmt::format(".{}({})", directive, fmt::join(chosen, ", "));
  };
  maybe("warps", {{"1", "2", "3", "4", "4", "8", "8", "12", "16"}, {"Square", "FullRow", "FullCol"}});
  for (const char* operand : {"a", "b"}) maybe("swizzle", {{operand}, {"None", "Bytes32", "Bytes64", "Bytes128"}});
  maybe("group_tiles", {{"1", "2", "3", "8"}});
  if (wgmma || random() % 2 == 0) {
    maybe("pipeline", {{"1", "2", "3", "5"}});
  } else {
    maybe("pipeline", {{"{0, 0, 1}", "{0, 1, 2}", "{2, 0, 2}", "{0, 0, 0}", "{1, 1, 4}"},
                       {"{0, 1, 2}", "{1, 2, 0}", "{2, 0, 1}", "{0, 2, 1}", "{1, 0, 2}"}});
  }
  if (!wgmma) return text;
  maybe("tma_store", {{"false", "16, 1", "32, 3", "64, 2"}});
  if (random() % 5 == 0) return text + ".split_k(" + pick({"2", "3", "4"}) + ")";
  maybe("warp_specialize", {{"Cooperative", "PingPong", "PingPong, 3"}});
  maybe("cluster", {{"1", "2", "2", "4"}, {"1", "1", "2"}});
  maybe("persistent", {{"true", "false"}});
  return text;
}

std::vector<Case> random_cases(unsigned seed, std::size_t count) {
  std::mt19937 random(seed);
  std::vector<Case> cases;
  while (cases.size() < count) {
    const DType type = std::array{DType::f16, DType::bf16, DType::f32}.at(random() % 3);
    const unsigned layout = random();
    const Case each = layout_case(random_directives(random), type, layout % 2 == 0, layout / 2 % 2 == 0);
    try {
      const Target target("cuda");
      apply_schedule(Algorithm(each.generator, {.type = type, .params = each.params}),
                     ScheduleFile::parse(each.schedule).evaluate(), target);
      cases.push_back(each);
    } catch (const Error& error) {
      CHECK_MESSAGE(std::string(error.what()).find("\nhint: ") != std::string::npos, std::string(error.what()));
    }
  }
  return cases;
}

TEST_SUITE("schedules") {
  TEST_CASE("each form of the kernels") {
    std::vector<Case> cases;
    for (const char* directives : {
             "tensor_core(128, 256, 64).cluster(2, 1)",
             "tensor_core(64, 64, 32).warp_specialize(PingPong).cluster(1, 2).pipeline(3)",
             "tensor_core(64, 64, 64).split_k(3).tma_store(false)",
             "tensor_core(64, 64, 32, MmaSync).pipeline({0, 1, 2}, {2, 0, 1})",
         }) {
      cases.push_back(
          {"gemm_bias_gelu", fmt::format("product.{};", directives), biased_inputs, {{200, 264, 200}, {1, 24, 8}}});
      cases.back().stays_fast = true;
    }
    check_cases(cases);
  }

  TEST_CASE("any size, by the guarded kernel where it must") {
    const std::vector<Extents> sizes = {{1, 1, 1},     {1, 104, 200}, {70, 1, 24},  {33, 24, 1},
                                        {65, 129, 17}, {3, 129, 200}, {67, 104, 17}};
    check_cases({{"gemm_bias_gelu", "product.tensor_core(64, 64, 32);", biased_inputs, sizes, DType::bf16},
                 {"gemm", "fast_math(); product.tensor_core(64, 64, 16);", gemm_inputs, sizes, DType::f32}});
  }

  TEST_CASE("a few random schedules") { check_cases(random_cases(1, 6)); }
}

TEST_SUITE("full") {
  TEST_CASE("every layout of the operands, in each swizzle") {
    std::vector<Case> cases;
    for (const bool transposed : {false, true}) {
      for (const char* mode : {"None", "Bytes32", "Bytes64", "Bytes128"}) {
        const std::string swizzles = fmt::format(".swizzle(a, {0}).swizzle(b, {0})", mode);
        cases.push_back(layout_case("tensor_core(128, 64, 64, Wgmma)" + swizzles, DType::f16, transposed, transposed));
      }
      cases.push_back(layout_case("tensor_core(64, 64, 32, MmaSync)", DType::bf16, transposed, transposed));
      cases.push_back(layout_case("tensor_core(64, 64, 32, MmaSync)", DType::f32, transposed, transposed));
    }
    cases.push_back(layout_case("tensor_core(128, 128, 32, Wgmma)", DType::f32, false, true));
    check_cases(cases);
  }

  TEST_CASE("a long k with few tiles is cut into parts, and rows that are not aligned are packed") {
    std::vector<Case> cases;
    for (const char* family : {"Wgmma", "MmaSync"}) {
      cases.push_back({"gemm_bias_gelu",
                       fmt::format("product.tensor_core({});", family),
                       biased_inputs,
                       {{8, 24, 9000}, {19, 13, 7001}, {200, 301, 203}}});
    }
    for (const bool transposed : {false, true}) {
      cases.push_back(layout_case("tensor_core(64, 64, 64)", DType::bf16, transposed, transposed));
      cases.back().sizes = {{131, 203, 301}, {136, 200, 301}};
      cases.back().stays_fast = false;
    }
    check_cases(cases);
  }

  TEST_CASE("every shipped schedule") {
    std::vector<Case> cases;
    for (const std::string pipeline : {"gemm", "gemm_relu", "gemm_bias_gelu"}) {
      for (const DType type : {DType::f16, DType::f32}) {
        const ScheduleContext context = schedule_context(Algorithm(pipeline, {.type = type}), Target("cuda"));
        for (const auto& [name, file] : applicable_schedules(pipeline, context)) {
          const std::string text = to_string(file.evaluate(context));
          if (text.find("tensor_core") == std::string::npos) continue;
          cases.push_back({pipeline, text, pipeline == "gemm_bias_gelu" ? biased_inputs : gemm_inputs, aligned, type});
          cases.back().stays_fast = true;
        }
      }
    }
    REQUIRE(cases.size() >= 6);
    check_cases(cases);
  }

  TEST_CASE("many random schedules") { check_cases(random_cases(2, 64)); }
}

}  // namespace
}  // namespace weft::test
