#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>

#include <algorithm>

#include "tests/tools/explain/explained.h"

namespace weft::test {
namespace {

struct Slow {
  const char* kind;
  const char* generator;
  const char* schedule;
  const char* location;
  const char* remedy;  ///< Part of the hint.
  const char* mended;  ///< The schedule with the remedy applied.
  Size size = {1024, 1024};
  const char* target = "cpu";
};

const std::vector<Slow> slow_choices = {
    {"recompute", "box_chain", "\noutput.parallel(y, 8);", "2:8", "stage_0.compute_root()",
     "for (int i = 0; i < 3; i++) stage[i].compute_root();"},
    {"recompute", "box_chain",
     "stage_0.compute_root();\nstage_1.compute_at(output, x);\nstage_2.compute_at(output, x);", "2:9",
     "outside output.x",
     "stage_0.compute_root(); for (Func f : {stage_1, stage_2}) f.store_root().compute_at(output, y);"},
    {"strided", "blur", "blur_y.parallel(c)\n.reorder(y, x);", "2:2", "blur_y.reorder(x, y)", "blur_y.reorder(x, y);"},
    {"strided", "blur", "blur_y.parallel(x)\n.vectorize(y, 8);", "2:2", "vectorise along x", "blur_y.vectorize(x, 8);"},
    {"strided", "blur", "blur_x.compute_root()\n.reorder_storage(y, x);", "2:2", "innermost", "blur_x.compute_root();"},
    {"strided",
     "gemm",
     "product.compute_root();",
     "1:9",
     "product.update(0).reorder(n, k)",
     "product.compute_root().update().reorder(n, k);",
     {256, 256, 256}},
    {"strided",
     "blur",
     "blur_y.reorder(y, x)\n.gpu_tile(y, x, yi, xi, 32, 8);",
     "2:2",
     "first dimension of the threads",
     "blur_y.gpu_tile(x, y, xi, yi, 32, 8);",
     {1024, 1024},
     "cuda"},
    {"tiny_tasks", "blur", "blur_y.vectorize(x, 8)\n.parallel(x);", "2:2", "outer loop",
     "blur_y.vectorize(x, 8).parallel(y);"},
    {"tiny_tasks", "blur", "blur_y.parallel(y);", "1:8", "parallel(y, 128)", "blur_y.parallel(y, 128);", {16, 4096}},
    {"serial", "blur", "blur_y.vectorize(x, 8);", "1:8", "blur_y.parallel(y)", "blur_y.parallel(y);"},
    {"serial", "blur", "blur_y.vectorize(x, 8)\n.parallel(c);", "2:2", "blur_y.parallel(y)", "blur_y.parallel(y);"},
    {"serial", "blur", "blur_y.parallel(y);\nblur_x.compute_root();", "2:8", "blur_x.parallel(y)",
     "blur_y.parallel(y); blur_x.compute_root().parallel(y);"},
    {"serial",
     "blur",
     "blur_y.gpu_tile(x, y, xi, yi, 32, 8);\nblur_x.compute_root();",
     "2:8",
     "blur_x.gpu_tile",
     "for (Func f : {blur_x, blur_y}) f.compute_root().gpu_tile(x, y, xi, yi, 32, 8);",
     {1024, 1024},
     "cuda"},
    {"no_slide", "blur", "blur_y.fuse(x, y, xy);\nblur_x.compute_at(blur_y, xy)\n.store_root();", "3:2",
     "do not fuse xy", "blur_x.compute_at(blur_y, x).store_root();"},
    {"no_fold", "blur",
     "blur_y.split(y, yo, yi, 2048, GuardWithIf);\nblur_x.compute_at(blur_y, yi)\n.store_at(blur_y, yo).vectorize(y, "
     "2);",
     "3:2", "fold_storage", "blur_x.compute_at(blur_y, y).store_root().vectorize(x, 2);"},
    {"guarded",
     "blur",
     "blur_y.vectorize(x, 8)\n.split(y, yo, yi, 64).parallel(yo);",
     "2:2",
     "split by 64 in y",
     "blur_y.vectorize(x, 8).split(y, yo, yi, 64, GuardWithIf);",
     {1024, 63}},
};

TEST_CASE("each slow choice is pointed at, and its remedy ends the warning") {
  for (const Slow& slow : slow_choices) {
    INFO(std::string(slow.kind), ": ", std::string(slow.schedule));
    const auto warnings_for = [&](const char* text) {
      return Case(slow.generator, text, Target(slow.target)).explain(slow.size).warnings;
    };
    const std::vector<Warning> warnings = warnings_for(slow.schedule);
    const auto warning = std::ranges::find(warnings, slow.kind, &Warning::kind);
    if (warning == warnings.end()) {
      FAIL_CHECK("there is no such warning");
      continue;
    }
    CHECK(warning->location == fmt::format("my.sched:{}", slow.location));
    CHECK(warning->hint.c_str() == doctest::Contains(slow.remedy));
    CHECK(warning->text.starts_with(warning->location + ": warning: " + warning->message));
    CHECK(std::ranges::count(warnings_for(slow.mended), slow.kind, &Warning::kind) == 0);
  }
}

TEST_CASE("on a GPU, buffers past 32-bit indices run the guarded variant") {
  const Case tiles("blur", "blur_y.gpu_tile(x, y, xi, yi, 32, 8);", Target("cuda"));
  CHECK_FALSE(tiles.explain({16384, 16384}).guarded);
  CHECK(tiles.explain({65536, 65536}).warnings.at(0).kind == "guarded");

  // Only the padding takes the intermediate past 2³¹ elements.
  const Case stored("blur",
                    "blur_y.gpu_tile(x, y, xi, yi, 32, 8); padded.compute_root().gpu_tile(x, y, xi, yi, 32, 8);",
                    Target("cuda"));
  CHECK_FALSE(stored.explain({65536, 32000}).guarded);
  CHECK(stored.explain({65536, 32767}).guarded);

  const Case product(Algorithm("gemm", {.type = DType::f16}), "product.tensor_core();", Target("cuda"));
  CHECK_FALSE(product.explain({65536, 65536, 64}).guarded);
}

TEST_CASE("serial work is no fault when it is small, or when there is one thread") {
  CHECK(Case("blur", "").explain({32, 32}).warnings.empty());
  CHECK(Case("blur", "").explain({1024, 1024}, {.threads = 1}).warnings.empty());
}

TEST_CASE("the default schedules draw no warning") {
  for (const char* pipeline :
       {"blur", "box_chain", "gemm", "gemm_relu", "gemm_bias_gelu", "softmax", "rms_norm", "rope", "swiglu"}) {
    for (const Target& target : {Target("cpu"), Target("opencl")}) {
      const Algorithm algorithm(pipeline, {.target = target});
      const ScheduleContext context = schedule_context(algorithm, target);
      const Schedule schedule = find_schedule(pipeline, "default", context).file.evaluate(context);
      const Explanation explanation =
          explain_schedule(algorithm, schedule, target, {input_shapes(algorithm, {}), {}, Machine()});
      CHECK_MESSAGE(explanation.warnings.empty(), explanation.warnings[0].text);
    }
  }
}

}  // namespace
}  // namespace weft::test
