// Any schedule is either refused at one of its directives or right. docs/check.md says how to run more of them.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>

#include <cstdlib>
#include <map>
#include <regex>

#include "dsl/tools/check/check.h"
#include "tests/support/kernels/random_schedule.h"

namespace weft::test {
namespace {

struct Subject {
  const char* generator;
  GeneratorOptions options;
};

/// A prime number of them, so that each meets every target.
const std::vector<Subject>& subjects() {
  static const std::vector<Subject> all = {
      {"blur"},
      {"peaks"},
      {"gemm"},
      {"scans"},
      {"diamond"},
      {"sums", {.type = DType::u32}},
      {"resample"},
      {"blur", {.type = DType::u8}},
      {"histogram"},
      {"box_chain", {.params = {{"stages", "2"}}}},
      {"gemm_bias_gelu"},
      {"sums"},
      {"gemm_relu", {.type = DType::bf16}},
  };
  return all;
}

/// Mostly an old instruction set, which compiles faster.
Target target_for(std::uint64_t seed) {
  if (seed % 40 == 0) return Target("opencl");
  return seed % 4 != 0 && Target().halide().starts_with("x86-64-linux") ? Target("x86-64-linux-sse41") : Target();
}

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

struct Outcome {
  std::string kind;  ///< "right", "refused", "ruled out" (every size is), or else a fault.
  std::string detail;

  bool is_fault() const { return kind != "right" && kind != "refused" && kind != "ruled out"; }
};

Outcome try_schedule(const Algorithm& algorithm, const Target& target, const std::string& text) {
  try {
    const Schedule schedule = ScheduleFile::parse(text, "fuzz").evaluate(schedule_context(algorithm, target));
    const CheckResult result =
        check_schedule(algorithm, schedule, target, {.seconds = static_cast<int>(setting("WEFT_FUZZ_SECONDS", 60))});
    for (const SizeResult& size : result.sizes) {
      if (size.verdict == SizeResult::Verdict::fails) return {"failed", size.size + ": " + size.detail};
      if (size.verdict == SizeResult::Verdict::differs)
        return {"wrong", size.size + ": " + to_string(*result.difference)};
    }
    return result.passed() ? Outcome{"right"} : Outcome{"ruled out", result.sizes.back().detail};
  } catch (const Error& error) {
    static const std::regex located(R"(^fuzz:\d+:\d+: error: )"),
        broke("Halide crashed|Halide cannot compile|passed the limit of");
    const bool refused = std::regex_search(error.what(), located) && !std::regex_search(error.what(), broke);
    return {refused ? "refused" : "broke the compiler", error.what()};
  }
}

/// Drops each line that the fault does not need.
std::string shrink(const Algorithm& algorithm, const Target& target, std::string text, const std::string& kind) {
  for (std::size_t end = text.size(); end > 0;) {
    const std::size_t start = text.rfind('\n', end - 2) + 1;
    std::string shorter = std::string(text).erase(start, end - start);
    if (try_schedule(algorithm, target, shorter).kind == kind) text = std::move(shorter);
    end = start;
  }
  return text;
}

void fuzz(std::uint64_t default_first, std::uint64_t default_count) {
  const std::uint64_t first = setting("WEFT_FUZZ_SEED", default_first);
  const std::uint64_t count = setting("WEFT_FUZZ_COUNT", default_count);
  std::vector<Algorithm> algorithms;
  for (const Subject& subject : subjects()) algorithms.emplace_back(subject.generator, subject.options);

  std::map<std::string, std::uint64_t> totals;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const Algorithm& algorithm = algorithms[seed % algorithms.size()];
    const Target target = target_for(seed);
    std::string text = random_schedule(algorithm, target, seed);
    const Outcome outcome = try_schedule(algorithm, target, text);
    ++totals[outcome.kind];
    fmt::print("{} {} {}: {} {}\n", seed, algorithm.name(), target.api() == Target::Api::cpu ? "cpu" : "opencl",
               outcome.kind, outcome.detail.substr(0, outcome.detail.find('\n')));
    std::fflush(stdout);
    if (count == 1) fmt::print("{}\n", text);
    if (outcome.is_fault() && count == 1) text = shrink(algorithm, target, text, outcome.kind);
    CHECK_MESSAGE(!outcome.is_fault(), outcome.detail, "\n", text);
  }
  for (const auto& [kind, total] : totals) fmt::print("{}: {}\n", kind, total);
  if (count >= 20) CHECK_MESSAGE(totals["right"] > count / 2, "most schedules should be legal");
}

TEST_CASE("random schedules are refused or right" * doctest::test_suite("fuzz")) { fuzz(1, 40); }

TEST_CASE("many more random schedules are refused or right" * doctest::test_suite("full")) { fuzz(41, 400); }

}  // namespace
}  // namespace weft::test
