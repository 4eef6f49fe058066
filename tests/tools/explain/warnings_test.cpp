#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>

#include <algorithm>
#include <array>

#include "dsl/tools/explain/show.h"
#include "tests/support/hints.h"
#include "tests/support/kernels/random_schedule.h"
#include "tests/tools/explain/explained.h"

namespace weft::test {
namespace {

struct Slow {
  const char* kind;
  const char* generator;
  const char* schedule;
  const char* location;
  const char* hint;  ///< A part of it.
  Size size = {1024, 1024};
  const char* target = "cpu";
};

// clang-format off
const std::vector<Slow> slow_choices = {
    {"recompute", "box_chain", "\noutput.parallel(y, 8);", "2:8", "stage_0.compute_root()"},
    {"recompute", "box_chain", "stage_0.compute_root();\nstage_1.compute_at(output, x);\nstage_2.compute_at(output, x);", "2:9", "stage_1.compute_at(output, y)"},
    {"strided", "blur", "blur_y.parallel(c)\n.reorder(y, x);", "2:2", "blur_y.reorder(x, y)"},
    {"strided", "blur", "blur_y.parallel(x)\n.vectorize(y, 8);", "2:2", "vectorise along x"},
    {"strided", "blur", "blur_x.compute_root()\n.reorder_storage(y, x);", "2:2", "reorder_storage"},
    {"strided", "gemm", "product.compute_root();", "1:9", "product.update(0).reorder(n, k)", {256, 256, 256}},
    {"strided", "blur", "blur_y.reorder(y, x)\n.gpu_tile(y, x, yi, xi, 32, 8);", "2:2", "first dimension of the threads", {1024, 1024}, "cuda"},
    {"tiny_tasks", "blur", "blur_y.vectorize(x, 8)\n.parallel(x);", "2:2", "outer loop"},
    {"tiny_tasks", "blur", "blur_y.parallel(y)\n.parallel(x);", "2:2", "blur_y.serial(x);"},
    {"tiny_tasks", "blur", "blur_y.parallel(y);", "1:8", "parallel(y, 128)", {16, 4096}},
    {"serial", "blur", "blur_y.vectorize(x, 8);", "1:8", "blur_y.parallel(y)"},
    {"serial", "blur", "blur_y.vectorize(x, 8)\n.parallel(c);", "2:2", "blur_y.parallel(y)"},
    {"serial", "blur", "blur_y.parallel(y);\nblur_x.compute_root();", "2:8", "blur_x.parallel(y)"},
    {"serial", "blur", "blur_y.serial(y); blur_x.store_root().compute_at(blur_y, y);", "1:8", "parallel strips"},
    {"serial", "blur", "blur_y.gpu_tile(x, y, xi, yi, 32, 8);\nblur_x.compute_root();", "2:8", "blur_x.gpu_tile", {1024, 1024}, "cuda"},
    {"serial", "sums", "total.compute_root();", "1:7", "total.fast_math(); total.update(0).split(r.y", {1, 1 << 20}},
    {"no_slide", "blur", "blur_y.fuse(x, y, xy);\nblur_x.compute_at(blur_y, xy)\n.store_root();", "3:2", "do not fuse xy"},
    {"no_fold", "blur", "blur_y.split(y, yo, yi, 2048, GuardWithIf);\nblur_x.compute_at(blur_y, yi)\n.store_at(blur_y, yo).vectorize([[y|x]], 2);", "3:2", "not vectorised"},
    {"guarded", "blur", "blur_y.vectorize(x, 8)\n.split(y, yo, yi, 64[[|, GuardWithIf]]).parallel(yo);", "2:2", "split by 64 in y", {1024, 63}},
};
// clang-format on

TEST_CASE("each slow choice is pointed at, and following its hint ends the warning") {
  for (const Slow& slow : slow_choices) {
    INFO(std::string(slow.kind), ": ", std::string(slow.schedule));
    const std::vector<Warning> warnings =
        Case(slow.generator, as_mistaken(slow.schedule), Target(slow.target)).explain(slow.size, {}, true).warnings;
    const auto warning = std::ranges::find(warnings, slow.kind, &Warning::kind);
    if (warning == warnings.end()) {
      FAIL_CHECK("there is no such warning");
      continue;
    }
    CHECK(warning->location == fmt::format("my.sched:{}", slow.location));
    CHECK(warning->hint.c_str() == doctest::Contains(slow.hint));
    CHECK(warning->text.starts_with(warning->location + ": warning: " + warning->message));
    const Case mended(slow.generator, as_mended(slow.schedule, warning->hint), Target(slow.target));
    for (const Warning& left : mended.explain(slow.size).warnings)
      CHECK_MESSAGE((left.kind != slow.kind || left.func != warning->func), warning->hint, "\n", left.text);
    CHECK_NOTHROW(show_code(mended.algorithm, mended.schedule(), mended.target, "stmt"));
  }
}

TEST_CASE("the remedies for random schedules can be lowered") {
  int remedies = 0;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const Algorithm algorithm(std::array{"blur", "gemm", "resample"}.at(seed % 3));
    const Target target(seed % 4 == 3 ? "cuda" : "cpu");
    const Case random(algorithm, random_schedule(algorithm, target, seed), target);
    std::vector<Warning> warnings;
    try {
      warnings = random.explain(Size(seed % 3 == 1 ? 3 : 2, 256), {}, true).warnings;
      show_code(algorithm, random.schedule(), target, "stmt");
    } catch (const Error& error) {
      CHECK_MESSAGE(error.kind() == Error::Kind::bad_input, random.text, std::string(error.what()));
      continue;
    }
    for (const Warning& warning : warnings) {
      if (warning.remedy.empty()) continue;
      const Case mended(algorithm, random.text + warning.remedy, target);
      INFO(mended.text);
      CHECK_NOTHROW(show_code(algorithm, mended.schedule(), target, "stmt"));
      ++remedies;
    }
  }
  CHECK(remedies >= 10);
}

TEST_CASE("a scan is not told to use rfactor, nor to run a loop of one step in parallel") {
  const Warning serial = Case("prefix_sum", "").explain({1 << 20, 1}, {}, true).warnings.at(0);
  CHECK(serial.kind == "serial");
  CHECK(serial.hint.starts_with("the steps of r cannot be regrouped"));
  CHECK(Case("prefix_sum", "").explain({1 << 20, 4}, {}, true).warnings.at(0).remedy ==
        "output.update(0).parallel(y);");
}

TEST_CASE("the producer of a sliding Func has nothing to slide, whatever its tails add") {
  const Case strips("blur", R"(blur_y.tile(x, y, xo, yo, xi, yi, 40, 32).vectorize(xi, 8).parallel(yo);
      for (Func f : {blur_x, padded}) f.store_at(blur_y, xo).compute_at(blur_y, yi).vectorize(x, 32);)");
  CHECK(std::ranges::count(strips.explain({1920, 1080}).warnings, "no_slide", &Warning::kind) == 0);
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
