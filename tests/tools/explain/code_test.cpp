// The views of the code, and the GPU's figures against them.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>

#include <regex>

#include "dsl/tools/explain/show.h"
#include "tests/tools/explain/explained.h"

namespace weft::test {
namespace {

using doctest::Contains;

doctest::String show(const Case& subject, const std::string& view) {
  return show_code(subject.algorithm, subject.schedule(), subject.target, view).c_str();
}

TEST_CASE("each view shows the schedule's code") {
  const Case strips("blur",
                    "blur_y.split(y, yo, yi, 8).parallel(yo); blur_x.store_at(blur_y, yo).compute_at(blur_y, yi);");
  CHECK(show(strips, "loops") == R"(produce blur_y:
  for c:
    parallel yo:
      store blur_x, folded to 4 in y:
        for yi in [-2, 7]:
          produce blur_x:
            for x:
              blur_x(...) = ...
          for x:
            blur_y(...) = ...
)");
  CHECK(show(strips, "stmt") == Contains("allocate blur_x"));
  CHECK(show(strips, "c") == Contains("halide_do_par_for"));
  CHECK_THROWS_WITH_AS(show(strips, "ptx"), Contains("--target cuda"), Error);

  const Case tiles("blur", "blur_y.gpu_tile(x, y, xi, yi, 32, 8);", Target("cuda"));
  CHECK(show(tiles, "cuda") == Contains("gpu_thread<CUDA>"));
  CHECK(show(tiles, "ptx") == Contains(".entry"));
}

TEST_CASE("the code can be dumped after each pass of lowering") {
  const Case tiles("blur", "blur_y.gpu_tile(x, y, xi, yi, 32, 8);", Target("cuda"));
  const std::string passes = show(tiles, "passes").c_str();
  CHECK(passes.starts_with("zero_undefined\npromise_predicated_indices\n"));
  CHECK(passes.find("widen_clamped_loads") == std::string::npos);

  // Each of these passes leaves a trace that the dump before it lacks.
  const auto adds = [&](const std::string& before, const std::string& pass, const char* trace) {
    CHECK(passes.find(before + "\n" + pass + "\n") != std::string::npos);
    CHECK(show(tiles, "after:" + before) != Contains(trace));
    CHECK(show(tiles, "after:" + pass) == Contains(trace));
  };
  adds("define_byte_floats", "settle_floats", "strict_add");
  CHECK(show(tiles, "after:avoid_codegen_faults") == Contains("halide_error_access_out_of_bounds"));
  CHECK(show(tiles, "after:fall_back_on_sizes") != Contains("halide_error_access_out_of_bounds"));
  adds("fall_back_on_sizes", "declare_block_sizes", ".maxntid 256");
  CHECK(show(tiles, "after:pack_by_arithmetic") == show(tiles, "ptx"));
  CHECK_THROWS_WITH_AS(show(tiles, "after:settle_float"), Contains("did you mean settle_floats?"), Error);
}

TEST_CASE("a dump is given even if a later pass refuses the kernel") {
  const Case wide("blur", "blur_y.gpu_tile(x, y, xi, yi, 64, 64);", Target("cuda"));
  CHECK(show(wide, "after:halide") == Contains("gpu_thread<CUDA>"));
  CHECK_THROWS_AS(show(wide, "after:check_resources"), Error);
}

// Each of these gave wrong answers on a GPU, where tests/gpu checks the answers themselves.
TEST_CASE("the PTX has nothing that LLVM or ptxas is known to compile wrongly") {
  const Target target("cuda");
  const auto ptx = [&](DType type, const char* text) {
    return show_code(Algorithm("gemm", {.type = type}), ScheduleFile::parse(text).evaluate(), target, "ptx");
  };
  const std::string pairs = ptx(DType::f32,
                                "output.vectorize(n, 4).gpu_tile(n, ni, 32).gpu_blocks(m, batch);"
                                "product.compute_at(output, ni).vectorize(n).update().vectorize(n);");
  CHECK(pairs.find("or.b64") != std::string::npos);
  CHECK(!std::regex_search(pairs, std::regex(R"(mov\.b64\s+%rd\d+, \{)")));
  const char* unaligned = "output.vectorize(n, 4).gpu_tile(n, ni, 32).gpu_blocks(m, batch);";
  CHECK(!std::regex_search(ptx(DType::f16, unaligned), std::regex(R"(st\.global\.b16\s+\[[^\]]+\], %rd)")));
}

TEST_CASE("lanes wait for each other only where they pass values through memory") {
  const auto ptx = [](const std::string& producer) {
    const std::string lanes = "blur_y.tile(x, y, xi, yi, 32, 8).gpu_blocks(x, y).gpu_lanes(xi);";
    return show(Case("blur", lanes + producer, Target("cuda")), "ptx");
  };
  const std::string shared = "blur_x.compute_at(blur_y, x).store_in(GPUShared)";
  CHECK(ptx("") != Contains("bar.warp.sync"));
  CHECK(ptx(shared + ".gpu_lanes(y);") == Contains("bar.warp.sync"));
  CHECK(ptx(shared + ".gpu_lanes(x);") != Contains("bar.warp.sync"));  // Each lane reads the column that it computed.
}

TEST_CASE("a kernel's block and shared memory are those of the lowered code") {
  const Case chain("box_chain",
                   "output.gpu_tile(x, y, xi, yi, 32, 8);"
                   "for (int i = 0; i < 3; i++) stage[i].compute_at(output, x).gpu_threads(x, y);",
                   Target("cuda"));
  const Explanation explanation = chain.explain({1000, 500, 3});
  REQUIRE(explanation.launches.size() == 1);
  const GpuLaunch& launch = explanation.launches[0];
  CHECK(launch.grid == Shape{32, 63, 1});
  CHECK(launch.count == 3);
  CHECK(explanation.func("stage_1").storage.fits == "shared");
  CHECK(explanation.peak_bytes == 0);

  const std::string code = show(chain, "cuda").c_str();
  const auto number = [&](const char* pattern) {
    std::smatch match;
    REQUIRE_MESSAGE(std::regex_search(code, match, std::regex(pattern)), code);
    return std::stoll(match[1]);
  };
  CHECK(launch.block == Shape{number(R"(thread_id_x\S*, 0, (\d+))"), number(R"(thread_id_y\S*, 0, (\d+))"), 1});
  CHECK(launch.shared_bytes == 4 * number(R"(\[float32 \* (\d+)\] in GPUShared)"));
}

}  // namespace
}  // namespace weft::test
