// What the directives make of a kernel, with no GPU.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>
#include <weft/compile.h>

#include <algorithm>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/tensor_core/settings.h"
#include "dsl/tools/check/check.h"
#include "dsl/tools/explain/explain.h"
#include "dsl/tools/explain/show.h"

namespace weft::test {
namespace {

const Target& hopper() {
  static const Target target("cuda", "sm_90a");
  return target;
}

const Algorithm& gemm() {
  static const Algorithm algorithm("gemm", {.type = DType::f16});
  return algorithm;
}

Schedule schedule_of(const std::string& directives) {
  return ScheduleFile::parse("product." + directives + ";").evaluate();
}

bool shows(const Schedule& schedule, const std::string& text, const std::string& view = "cuda",
           const Target& target = hopper()) {
  return show_code(gemm(), schedule, target, view).find(text) != std::string::npos;
}

Explanation explain(const std::string& directives, std::int64_t m, std::int64_t n, std::int64_t k) {
  return explain_schedule(gemm(), schedule_of(directives), hopper(), {.shapes = {{"a", {m, k}}, {"b", {k, n}}}});
}

TEST_CASE("each directive shows in the CUDA source, and is missing without it") {
  const std::map<std::string, std::pair<const char*, const char*>> effects = {
      {"warps", {"8, FullCol", "warps_m = 4, warps_n = 2"}},
      {"swizzle", {"b, Bytes32", "false, /*PanelBytes=*/32"}},
      {"pipeline", {"2", "stages = 2"}},
      {"group_tiles", {"6", "group_rows = 6"}},
      {"warp_specialize", {"PingPong, 3", "consumer_groups = 3"}},
      {"cluster", {"1, 2", "cluster_n = 2"}},
      {"split_k", {"2", "split = 2"}},
      {"persistent", {"false", "a block for each tile"}},
      {"tma_store", {"16, 3", "store_columns = 16, store_slots = 3"}},
  };
  const std::string tile = "tensor_core(64, 128, 32)";
  CHECK(shows(schedule_of(tile), "m = 64, n = 128, k = 32"));
  for (const DirectiveSpec& spec : directive_table()) {
    if (spec.subject != SubjectKind::product || spec.name == "tensor_core" || spec.name == "flash_attention") continue;
    if (spec.name == "fast_accumulate") continue;  // It is for 8-bit floats, and is tested with them.
    const auto [arguments, text] = effects.at(std::string(spec.name));
    INFO(std::string(spec.name));
    CHECK(shows(schedule_of(fmt::format("{}.{}({})", tile, spec.name, arguments)), text));
    CHECK(!shows(schedule_of(tile), text));
  }
}

TEST_CASE("each family has its own instructions") {
  const Schedule schedule = schedule_of("tensor_core(64, 64, 32)");
  CHECK(shows(schedule, "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16", "ptx"));
  CHECK(shows(schedule, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "ptx", Target("cuda", "sm_80")));
  CHECK(shows(schedule, "tensor_core product:\n    output(...) = ...", "loops"));
}

TEST_CASE("the warp policies") {
  const auto grid = [](const std::string& tile, const std::string& warps) {
    return explain(fmt::format("tensor_core({}).warps({})", tile, warps), 64, 64, 64).tensor_cores.at(0).warps;
  };
  CHECK(grid("64, 64, 32, MmaSync", "4, FullRow") == std::array{4, 1});
  CHECK(grid("64, 64, 32, MmaSync", "4, FullCol") == std::array{1, 4});
  CHECK(grid("64, 64, 32, MmaSync", "4, Square") == std::array{2, 2});
  CHECK(grid("64, 64, 32, MmaSync", "2, Square") == std::array{1, 2});
  CHECK(grid("32, 64, 32, MmaSync", "4, FullRow") == std::array{2, 2});
  CHECK(grid("128, 128, 32, Wgmma", "8, FullCol") == std::array{4, 2});
}

TEST_CASE("a manual pipeline has as many slots as its lists need") {
  const auto slots = [](const std::string& lists) {
    return explain("tensor_core(64, 64, 32).pipeline(" + lists + ")", 64, 64, 64).tensor_cores.at(0).slots;
  };
  CHECK(slots("{0, 0, 1}, {0, 1, 2}") == std::array{2, 2});
  CHECK(slots("{0, 0, 2}, {0, 1, 2}") == std::array{3, 3});
  CHECK(slots("{0, 1, 2}, {0, 1, 2}") == std::array{3, 2});
  CHECK(slots("{0, 0, 1}, {1, 2, 0}") == std::array{1, 1});
  CHECK(slots("{0, 0, 0}, {0, 1, 2}") == std::array{1, 1});
}

TEST_CASE("a bare tensor_core picks its tile from the shape") {
  const auto tile = [](int m, int n, int k) { return explain("tensor_core()", m, n, k).tensor_cores.at(0).tile; };
  CHECK(tile(4096, 4096, 4096) == std::array{128, 256, 64});
  CHECK(tile(4000, 3000, 2000) == std::array{128, 256, 64});
  CHECK(tile(1024, 1024, 1024) == std::array{128, 64, 64});
  CHECK(tile(512, 512, 512) == std::array{64, 64, 64});
  CHECK(tile(1536, 1536, 1536) == std::array{128, 192, 64});
  CHECK(tile(768, 768, 3072) == std::array{64, 128, 64});
  CHECK(tile(16, 4096, 4096) == std::array{64, 32, 128});
  CHECK(explain("tensor_core()", 128, 128, 65536).launches.at(0).grid[0] > 100);
  CHECK(!explain("tensor_core()", 4096, 50257, 1003).guarded);
  CHECK(explain("tensor_core(MmaSync)", 16, 4096, 4096).tensor_cores.at(0).tile == std::array{16, 32, 256});
}

TEST_CASE("explain counts the product, and says when the guarded kernel runs") {
  const Explanation aligned = explain("tensor_core(64, 64, 32, MmaSync)", 65, 104, 200);
  CHECK(aligned.ops_per_output == 400);
  CHECK(aligned.launches.at(0).grid[0] == 4);
  CHECK(aligned.warnings.empty());
  CHECK(!aligned.guarded);
  for (const auto& [n, k] : {std::pair(129, 200), std::pair(104, 17)}) {
    const Explanation awkward = explain("tensor_core()", 65, n, k);
    CHECK(awkward.tensor_cores.at(0).guarded);
    CHECK(awkward.warnings.at(0).kind == "guarded");
  }
}

TEST_CASE("flash_attention's settings show in its source, and a bare one picks its kernel from the shape") {
  const Algorithm attention("attention", {.type = DType::bf16});
  const auto schedule = [](const std::string& rest) {
    return ScheduleFile::parse("weighted.flash_attention" + rest + ";").evaluate();
  };
  const std::string source =
      show_code(attention, schedule("(64, 96, MmaSync).warps(4, FullCol).pipeline(3)"), hopper(), "cuda");
  for (const char* text :
       {"m = 64, n = 64, k = 96", "m = 64, n = 128, k = 96", "warps_k = 2", "stages = 3", "scaled = true"}) {
    CHECK_MESSAGE(source.find(text) != std::string::npos, text);
  }
  const auto chosen = [&](std::int64_t batch, std::int64_t queries, std::int64_t size) {
    const Shape keys = {batch, 8, 8192, size};
    return explain_schedule(attention, schedule("()"), hopper(),
                            {.shapes = {{"q", {batch, 32, queries, size}}, {"k", keys}, {"v", keys}}})
        .tensor_cores.at(0);
  };
  CHECK(chosen(1, 8192, 96).tile == std::array{128, 128, 128});
  CHECK(chosen(1, 8192, 64).tile[2] == 64);
  CHECK(chosen(1, 1, 128).tile[0] == 16);
  CHECK(chosen(64, 1, 128).cluster[2] == 1);
}

void check_shipped(const Target& target, DType type) {
  int checked = 0;
  for (const char* pipeline : {"gemm", "gemm_relu", "gemm_bias_gelu", "attention"}) {
    const Algorithm algorithm(pipeline, {.type = type});
    const ScheduleContext context = schedule_context(algorithm, target);
    for (const auto& [name, file] : applicable_schedules(pipeline, context)) {
      const Schedule schedule = file.evaluate(context);
      if (std::ranges::none_of(schedule.directives, tensor_core::starts_kernel)) continue;
      INFO(fmt::format("{}/{}", pipeline, name));
      for (const tensor_core::Facts& kernel :
           check_schedule(algorithm, schedule, target, {.static_only = true}).tensor_cores) {
        CHECK(kernel.registers >= 24);
        // This one spills a few words, and on Hopper is faster than its neighbours that do not.
        const bool is_wide_attention = name.starts_with("flash") && kernel.tile == std::array{128, 32, 128};
        CHECK(kernel.spill_bytes <= (kernel.fallback ? 192 : is_wide_attention ? 16 : 0));
        ++checked;
      }
    }
  }
  CHECK(checked > 3);
}

TEST_CASE("every shipped schedule compiles, within its registers" * doctest::test_suite("shipped")) {
  check_shipped(hopper(), DType::f16);
  check_shipped(hopper(), DType::f32);
}

TEST_CASE("and so they do in bf16, for an older GPU" * doctest::test_suite("full")) {
  check_shipped(Target("cuda", "sm_86"), DType::bf16);
}

}  // namespace
}  // namespace weft::test
