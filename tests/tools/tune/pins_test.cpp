#include <doctest/doctest.h>
#include <weft/error.h>

#include <algorithm>
#include <random>

#include "dsl/kernel/apply/apply.h"
#include "dsl/tools/check/check.h"
#include "dsl/tools/tune/structure.h"
#include "tests/tools/tune/support.h"

namespace weft::test {
namespace {

struct Case {
  std::string pipeline;
  Size size;
  std::string pins;
};

const std::vector<Case> for_cpu = {
    {"blur", {512, 300, 3}, "blur_y.tile(x, y, xo, yo, xi, yi, 64, 32);"},
    {"blur", {512, 300, 3}, "blur_x.compute_root();"},
    {"blur", {512, 300, 3}, "blur_x.compute_inline();"},
    {"blur", {512, 300, 3}, "blur_x.vectorize(x, 4);"},
    {"blur", {512, 300, 3}, "blur_y.split(y, yo, y, 32);\nblur_x.store_at(blur_y, yo).compute_at(blur_y, y);"},
    {"blur", {512, 300, 3}, "blur_x.compute_at(blur_y, y);"},
    {"box_chain", {512, 512}, "param rows = 32 in {16, 32};\noutput.split(y, yo, yi, rows).parallel(yo);"},
    {"gemm_bias_gelu", {128, 256, 64}, "product.compute_root();"},
    {"ranks", {400, 300}, "counts.compute_root();\noutput.split(y, yo, yi, 7);"},
    {"shares", {400, 300}, "root.compute_at(output, y);"},
};

const std::vector<Case> for_cuda = {
    {"blur", {512, 300, 3}, "blur_x.compute_root();"},
    {"blur", {512, 300, 3}, "blur_y.gpu_tile(x, y, xo, yo, xi, yi, 32, 4);"},
    {"shares", {400, 300}, "root.compute_root().reorder(y, x);"},
};

tune::Space completions_of(const tune::Task& task, const std::string& pins) {
  return tune::structure_space(task, tune::outlines_of(task),
                               tune::space_of_file({"pins", pins, /*keeps_floats=*/true}, task.context()));
}

std::string written(const tune::Space& space, const tune::Genes& genes = {}) {
  tune::Chooser chooser(genes, /*may_use_fast_math=*/false);
  return space.write(chooser);
}

void check_completions(const Case& given, const Target& target) {
  const tune::Task task = task_of(given.pipeline, given.size, target);
  const tune::Space space = completions_of(task, given.pins);
  const Schedule pins = task.evaluate(given.pins);
  for (const tune::Genes& seed : space.seeds) {
    const std::string text = written(space, seed);
    INFO(text);
    CHECK(text.starts_with(given.pins));
    const Schedule whole = task.evaluate(text);
    CHECK_NOTHROW(apply_schedule(task.algorithm, whole, target));
    // A later placement would silently replace a pinned one.
    const auto places = [](const Directive& directive) { return directive.name.starts_with("compute_"); };
    for (const Directive& pin : pins.directives) {
      const auto is_rival = [&](const Directive& other) { return places(other) && other.subject == pin.subject; };
      CHECK((!places(pin) || std::ranges::count_if(whole.directives, is_rival) == 1));
    }
  }
}

TEST_CASE("every completion of a partial schedule keeps its lines, and is legal") {
  for (const Case& given : for_cpu) check_completions(given, Target());
  for (const Case& given : for_cuda) check_completions(given, Target("cuda", "sm_90a"));
}

TEST_CASE("pinned loops gain vectors, threads and producers") {
  const tune::Task task = task_of("box_chain", {2048, 2048});
  const std::string text = written(completions_of(task, "output.tile(x, y, xo, yo, xi, yi, 256, 128);"));
  INFO(text);
  CHECK(contains(text, "vectorize(xi, "));
  CHECK(contains(text, "parallel(yo)"));
  CHECK(contains(text, "compute_at(output, xo)"));
}

TEST_CASE("a pinned product keeps its tile, and gains the rest") {
  const tune::Task task = task_of("gemm", {1024, 1024, 1024}, Target("cuda", "sm_90a"), DType::f16);
  const tune::Space space = completions_of(task, "product.tensor_core().pipeline(3);");
  for (const tune::Genes& seed : space.seeds) {
    const Schedule whole = task.evaluate(written(space, seed));
    CHECK(std::ranges::count(whole.directives, "pipeline", &Directive::name) == 1);
    CHECK(std::ranges::count(whole.directives, "tensor_core", &Directive::name) == 1);
  }
}

TEST_CASE("random completions are right at awkward sizes" * doctest::test_suite("full")) {
  std::mt19937 random(1);
  for (const Case& given : for_cpu) {
    const tune::Task task = task_of(given.pipeline, given.size);
    const tune::Space space = completions_of(task, given.pins);
    tune::Chooser chooser({}, /*may_use_fast_math=*/false);
    space.write(chooser);
    const tune::Knob& knob = chooser.knobs()[random() % chooser.knobs().size()];
    const std::string text = written(space, {{knob.name, knob.values[random() % knob.values.size()]}});
    INFO(text);
    for (const SizeResult& size : check_schedule(task.algorithm, task.evaluate(text), task.target).sizes)
      CHECK_MESSAGE((size.verdict == SizeResult::Verdict::agrees || size.verdict == SizeResult::Verdict::skipped),
                    size.size, ": ", size.detail);
  }
}

}  // namespace
}  // namespace weft::test
