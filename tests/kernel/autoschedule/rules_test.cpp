#include <doctest/doctest.h>
#include <weft/check.h>
#include <weft/compare.h>
#include <weft/describe.h>
#include <weft/workload.h>

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/autoschedule/rules.h"
#include "dsl/tools/measure/sizes.h"

namespace weft::test {
namespace {

const std::vector<std::string> kinds = {"transpose", "column_norm", "row_norm", "total",  "argmax",    "gram",
                                        "integral",  "histogram",   "pyramid",  "binned", "both_ways", "long_filter"};
const std::vector<std::string> small_generators = {"diamond", "sums",  "histogram", "last_peak",  "maths",
                                                   "lookup",  "peaks", "scans",     "resample",   "crop",
                                                   "squares", "fade",  "nameless",  "row_window", "masked_window"};

Workload workload_of(const std::string& kind, const Target& target, bool fast_math, const Size& size = {}) {
  return Workload("kinds", {.target = target, .size = size, .defines = {{"kind", kind}}, .fast_math = fast_math});
}

WorkloadOptions sized_options(const std::string& generator, const Target& target) {
  const Signature arguments = signature(Algorithm(generator));
  const auto size_of = [](const Argument& buffer) {
    return buffer.dimensions.size() == 1 ? Size{10'007} : Size{640, 480};
  };
  WorkloadOptions options{.target = target, .size = size_of(arguments.front())};
  if (needs_size(arguments.back()))
    options.output_sizes = {{"", arguments.back().dimensions.size() == 1 ? Size{256} : Size{600, 400}}};
  return options;
}

/// For a made-up machine, and with no retreat to plainer choices.
std::string first_choice(const Workload& workload) {
  const Problem problem{workload.shapes(), workload.scalars(), {.threads = 2}};
  rules::Chooser chooser({}, workload.options().fast_math);
  return rules::write_schedule(rules::outline_of(workload.algorithm(), workload.target(), workload.context(), problem),
                               chooser);
}

bool has(const Workload& workload, const std::string& part) {
  return first_choice(workload).find(part) != std::string::npos;
}

/// At the size for which it was chosen, and then at awkward ones.
void check_right(const Workload& workload, bool at_awkward_sizes) {
  const NamedSchedule schedule{"auto", ScheduleFile::parse(first_choice(workload))};
  INFO(first_choice(workload));
  CHECK(compare(workload, {schedule}).agrees());
  if (at_awkward_sizes) CHECK(check(workload, schedule).passed());
}

TEST_CASE("each first choice is legal, and has fast_math only if that is allowed") {
  for (const Target& target : {Target(), Target("cuda", "sm_90a"), Target("opencl")}) {
    std::vector<Workload> workloads;
    for (const std::string& name : small_generators) workloads.emplace_back(name, sized_options(name, target));
    for (const std::string& kind : kinds) {
      for (const Size& size : {Size{7, 3}, Size{1031, 517}, Size{100'003, 2}, Size{3, 20'011}})
        workloads.push_back(workload_of(kind, target, size[0] != 3, size));
    }
    for (const Workload& workload : workloads) {
      const std::string text = first_choice(workload);
      INFO(workload.algorithm().name(), "\n", text);
      CHECK_NOTHROW(
          apply_schedule(workload.algorithm(), ScheduleFile::parse(text).evaluate(workload.context()), target));
      CHECK((workload.options().fast_math || text.find("fast_math") == std::string::npos));
    }
  }
}

TEST_CASE("the choices suit the kind of algorithm") {
  const Target cuda("cuda", "sm_90a");
  CHECK(has(Workload("box_chain", {.size = {2048, 2048}}), "stage_0.store_at(output,"));
  CHECK(has(Workload("box_chain", {.target = cuda, .size = {4096, 4096}}), "output.gpu_window("));
  CHECK(has(Workload("gemm", {.size = {512, 512, 512}}), "b_panel.compute_at(output, tile)"));
  CHECK(has(Workload("gemm", {.target = cuda, .size = {512, 512, 512}}), "b_panel.compute_at(product, k)"));
  CHECK(has(Workload("softmax", {.size = {4096, 512}}), "weights.compute_at(output,"));
  CHECK(!has(Workload("softmax", {.target = cuda, .size = {4096, 4096}}), "compute_root"));
  CHECK(has(workload_of("transpose", cuda, false), "in_copy.compute_at(out,"));
  CHECK(has(workload_of("gram", Target(), false), "out.clone_in(out)"));
  CHECK(has(workload_of("histogram", cuda, false), "atomic()"));
  CHECK(has(workload_of("argmax", Target(), false), "rfactor("));
  CHECK(has(workload_of("row_norm", Target(), true), "rfactor("));
  CHECK(!has(workload_of("row_norm", Target(), false), "rfactor("));
  CHECK(has(workload_of("binned", Target(), false), "unroll(ci)"));
  CHECK(has(workload_of("both_ways", Target(), false, {2048, 2048}), "first.compute_at(first_turned,"));
  CHECK(has(workload_of("long_filter", Target(), false), "in.in(f).compute_at(f_in, x)"));
}

TEST_CASE("the margins of a long chain of stencils do not grow by whole vectors") {
  CHECK(has(Workload("box_chain", {.size = {2048, 2048}}), "align_bounds"));
  CHECK(!has(Workload("box_chain", {.size = {2048, 2048}, .defines = {{"stages", "32"}}}), "align_bounds"));
}

TEST_CASE("causal attention keeps its queries in the lanes, and is right") {
  const Workload causal("attention", {.size = {1, 2, 203, 24}, .fast_math = true});
  CHECK(!has(causal, "rfactor("));
  CHECK(has(causal, "reorder_storage(query, key)"));
  check_right(causal, false);
}

Workload layer_of(int rows, const std::string& type, const std::string& weights) {
  return Workload("layer", {.defines = {{"rows", std::to_string(rows)}, {"in.type", type}, {"weights.type", weights}},
                            .fast_math = true});
}

TEST_CASE("a product of few rows reads its weights where they lie, and bytes are summed by fours") {
  const Workload few = layer_of(3, "float32", "float32"), more = layer_of(19, "float32", "float32");
  const Workload bytes = layer_of(70, "uint8", "int8");
  CHECK(has(few, "rfactor(ki, lane)"));
  CHECK(has(more, "reorder_storage(m, n)"));
  CHECK(has(bytes, "vectorize(kq)"));
  for (const Workload& workload : {few, bytes}) CHECK(has(workload, "sums_lanes.compute_at(out, n)"));
  for (const Workload& workload : {few, more, bytes}) {
    CHECK(!has(workload, "weights_copy"));
    check_right(workload, false);
  }
}

TEST_CASE("those products are right at awkward sizes" * doctest::test_suite("full")) {
  for (const int rows : {2, 7, 8, 13, 40}) {
    check_right(layer_of(rows, "float32", "float32"), true);
    check_right(layer_of(rows, "int8", rows % 2 == 0 ? "int8" : "uint8"), true);
  }
}

TEST_CASE("a GPU's tensor cores and windows are left to what suits them") {
  const Target cuda("cuda", "sm_90a");
  const auto fanned = [&](const char* fan) {
    return Workload("fanned", {.target = cuda, .defines = {{"fan", fan}}, .fast_math = true});
  };
  CHECK(!has(fanned("2"), "tensor_core"));
  CHECK(has(fanned("32"), "tensor_core"));
  CHECK(
      !has(Workload("box_chain", {.target = cuda, .size = {4096, 4096}, .defines = {{"stages", "64"}}}), "gpu_window"));
}

TEST_CASE("a GPU's thread takes the channels and rows that share loads, and a warp reads a table in few lines" *
          doctest::test_suite("opencl")) {
  const Workload graded("graded", {.target = Target("opencl"), .size = {1203, 901, 3}});
  INFO(first_choice(graded));
  CHECK(has(graded, "unroll(c)"));
  CHECK(has(graded, "soft.compute_at(out, x).split(x, x, xi, 36, GuardWithIf).split(y, y, yv,"));
  CHECK(has(graded, "table.compute_root().reorder_storage(level, x, y)"));
  check_right(graded, true);
}

TEST_CASE("weights that lie along k are transposed once for all the rows") {
  for (const char* rows : {"128", "197"}) {
    const Workload layer(
        "layer",
        {.defines = {{"rows", rows}, {"columns", "3072"}, {"in.type", "float32"}, {"weights.type", "float32"}}});
    INFO(first_choice(layer));
    CHECK(has(layer, "weights_copy.compute_at(out, no)"));
    CHECK(!has(layer, "tile_height"));
  }
}

TEST_CASE("each kind is right") {
  for (const std::string& kind : kinds)
    check_right(workload_of(kind, Target(), kind != "argmax", {333, 259}), kind == "argmax");
}

TEST_CASE("each kind is right on OpenCL" * doctest::test_suite("opencl")) {
  for (const std::string& kind : kinds)
    check_right(workload_of(kind, Target("opencl"), kind != "argmax", {333, 259}), false);
}

TEST_CASE("each kind and each small generator is right at awkward sizes" * doctest::test_suite("full")) {
  for (const Target& target : {Target(), Target("opencl")}) {
    for (const std::string& kind : kinds) check_right(workload_of(kind, target, false, {700, 300}), true);
    for (const std::string& name : small_generators) check_right(Workload(name, sized_options(name, target)), false);
  }
}

TEST_CASE("--fast-math is refused where no schedule would heed it") {
  const Workload workload("blur", {.fast_math = true});
  CHECK(workload.auto_schedule().find("fast_math();") != std::string::npos);
  CHECK_THROWS_WITH(workload.schedule("root"), doctest::Contains("--fast-math is for the schedule auto"));
}

}  // namespace
}  // namespace weft::test
