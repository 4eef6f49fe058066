#include <doctest/doctest.h>
#include <weft/error.h>

#include <random>

#include "dsl/kernel/apply/apply.h"
#include "dsl/tools/check/check.h"
#include "dsl/tools/tune/breeder.h"
#include "dsl/tools/tune/structure.h"
#include "tests/tools/tune/support.h"

namespace weft::test {
namespace {

const std::map<std::string, Size> sizes = {
    {"blur", {512, 300, 3}}, {"box_chain", {512, 512}}, {"gemm", {256, 192, 128}}, {"gemm_bias_gelu", {128, 256, 64}},
    {"softmax", {512, 64}},  {"rms_norm", {512, 64}},   {"ranks", {400, 300}},     {"shares", {400, 300}}};

tune::Space rules_for(const tune::Task& task) { return tune::structure_space(task, tune::outlines_of(task)); }

std::string written(const tune::Space& space, const tune::Genes& genes, bool fast_math = true) {
  tune::Chooser chooser(genes, fast_math);
  return space.write(chooser);
}

std::string first_guess(const tune::Task& task, bool fast_math = true) {
  const tune::Space space = rules_for(task);
  return written(space, space.seeds.front(), fast_math);
}

std::vector<tune::Genes> seeds_and_moves(const tune::Space& space) {
  std::vector<tune::Genes> all = space.seeds;
  all.insert(all.end(), space.moves.begin(), space.moves.end());
  return all;
}

/// Wanders from the seeds and the moves. A schedule may be refused, but one that compiles must be right at every size.
void check_random_schedules(const std::string& pipeline, const Target& target, int count) {
  const tune::Task task = task_of(pipeline, sizes.at(pipeline), target);
  const tune::Space space = rules_for(task);
  const std::vector<tune::Genes> starts = seeds_and_moves(space);
  std::mt19937 random(1);
  int checked = 0;
  for (int attempt = 0; checked < count && attempt < 4 * count; ++attempt) {
    tune::Genes genes = starts[attempt == 0 ? 0 : random() % starts.size()];
    for (int change = 0; change < attempt % 4; ++change) {
      tune::Chooser chooser(genes, attempt % 2 == 0);
      space.write(chooser);
      const tune::Knob& knob = chooser.knobs()[random() % chooser.knobs().size()];
      genes[knob.name] = knob.values[random() % knob.values.size()];
    }
    const std::string text = written(space, genes, attempt % 2 == 0);
    INFO(text);
    try {
      compile(task.algorithm, task.evaluate(text), target);
    } catch (const Error&) {
      continue;
    }
    for (const SizeResult& size : check_schedule(task.algorithm, task.evaluate(text), target).sizes) {
      const bool is_impossible = size.verdict == SizeResult::Verdict::skipped && !contains(size.detail, "<candidate>");
      CHECK_MESSAGE((size.verdict == SizeResult::Verdict::agrees || is_impossible), size.size, ": ", size.detail);
    }
    ++checked;
  }
  CHECK_MESSAGE(checked == count, pipeline);
}

TEST_CASE("every seed and move is a legal schedule, and has fast_math only if that is allowed") {
  for (const Target& target : {Target(), Target("cuda", "sm_90a")}) {
    for (const auto& [pipeline, size] : sizes) {
      const tune::Task task = task_of(pipeline, size, target);
      const tune::Space space = rules_for(task);
      for (const tune::Genes& seed : seeds_and_moves(space)) {
        for (const bool fast_math : {false, true}) {
          const std::string text = written(space, seed, fast_math);
          INFO(text);
          CHECK_NOTHROW(apply_schedule(task.algorithm, task.evaluate(text), target));
          CHECK((fast_math || !contains(text, "fast_math")));
        }
      }
    }
  }
}

TEST_CASE("tensor cores are used where they match, and round f32 only under fast_math") {
  const Target cuda("cuda", "sm_90a");
  CHECK(contains(first_guess(task_of("gemm_bias_gelu", {256, 256, 64}, cuda, DType::f16), false),
                 "product.tensor_core();"));
  CHECK(contains(first_guess(task_of("attention", {1, 2, 128, 64}, cuda, DType::f16)), "weighted.flash_attention();"));
  CHECK(contains(first_guess(task_of("gemm", {256, 256, 64}, cuda)), "tensor_core"));
  CHECK(!contains(first_guess(task_of("gemm", {256, 256, 64}, cuda), false), "tensor_core"));
  for (const auto& [pipeline, size] :
       std::map<std::string, Size>{{"gemm", {32, 1024, 2048}}, {"attention", {1, 2, 128, 64}}}) {
    const tune::Task task = task_of(pipeline, size, cuda, DType::f16);
    const tune::Space space = rules_for(task);
    for (const tune::Genes& seed : space.seeds) {
      INFO(written(space, seed));
      CHECK_NOTHROW(apply_schedule(task.algorithm, task.evaluate(written(space, seed)), cuda));
    }
  }
}

TEST_CASE("changes that gained side by side are tried together") {
  const tune::Task task = task_of("blur", {2048, 2048}, Target());
  tune::Space space = rules_for(task);
  space.moves = {{{"rows", 2}}, {{"height", 16}}, {{"vectors", 4}}};
  tune::Breeder breeder(task, {space}, false);
  using tune::Trial;
  std::vector<Trial> trials;
  const auto timed = [](Trial trial, double score) {
    std::tie(trial.verdict, trial.score) = std::pair(tune::Verdict::timed, score);
    return trial;
  };
  trials.push_back(timed(breeder.next(trials, 0).at(0), 1));
  const Trial rows = breeder.next(trials, 0).at(0), height = breeder.next(trials, 0).at(0);
  trials.insert(trials.end(), {timed(rows, 0.9), timed(height, 0.8)});
  const Trial both = breeder.next(trials, 0).at(0);
  CHECK(both.genes == tune::Genes{{"height", 16}, {"rows", 2}});
  trials.push_back(timed(both, 0.85));
  CHECK(breeder.next(trials, 0).at(0).genes == tune::Genes{{"height", 16}, {"vectors", 4}});
}

TEST_CASE("the rules' schedules are right at awkward sizes") {
  for (const char* pipeline : {"gemm", "ranks", "shares"}) check_random_schedules(pipeline, Target(), 1);
}

TEST_CASE("the rules' random schedules are right at awkward sizes" * doctest::test_suite("full")) {
  for (const auto& [pipeline, size] : sizes) check_random_schedules(pipeline, Target(), 4);
  for (const char* pipeline : {"blur", "gemm", "softmax"}) check_random_schedules(pipeline, Target("opencl"), 4);
}

}  // namespace
}  // namespace weft::test
