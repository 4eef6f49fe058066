#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/error.h>

#include <optional>

#include "dsl/kernel/apply/apply.h"
#include "tests/support/golden.h"
#include "tests/support/hints.h"

namespace weft::test {
namespace {

struct Mistake {
  const char* schedule;
  const char* generator = "gemm";
  DType type = DType::f16;
  const char* arch = "sm_90a";  ///< Empty for the CPU.
};

// clang-format off
const Mistake mistakes[] = {
    // No matrix product
    {"output.tensor_core();"},
    {"rounded.tensor_core();", "nearly"},
    {"largest.tensor_core();", "nearly"},
    {"added.tensor_core();", "nearly"},
    {"partial.tensor_core();", "nearly"},
    {"narrow.tensor_core();", "nearly"},
    {"mismatched.tensor_core();", "nearly"},
    {"chosen.tensor_core();", "nearly"},
    {"unmoved.tensor_core();", "nearly"},
    {"second.tensor_core();", "layers"},
    // The target and the types
    {"product.tensor_core();", "gemm", DType::f16, ""},
    {"product.tensor_core();", "gemm", DType::f16, "sm_75"},
    {"product.tensor_core([[Wgmma|MmaSync]]);", "gemm", DType::f16, "sm_80"},
    {"product.tensor_core()[[.cluster(2, 1)|]];", "gemm", DType::f16, "sm_80"},
    {"product[[|.fast_math()]].tensor_core();", "gemm", DType::f32},
    {"fast_math(); product.tensor_core([[Wgmma|]]);", "gemm", DType::f32},
    // Directives that would do nothing
    {"product[[|.tensor_core()]].warps(4);"},
    {"product.tensor_core()[[.warps(4)|]].warps(8);"},
    {"product.tensor_core().swizzle(b, None).swizzle(b, Bytes32);"},
    {"product.tensor_core()[[.update().unroll(k, 4)|]];"},
    {"product[[|.compute_root()]].tensor_core().reorder_storage(m, n);"},
    {"product.tensor_core(64, 64, 32, [[MmaSync|Wgmma]]).persistent();"},
    {"product.tensor_core();", "nearly"},
    // Tiles and warps
    {"product.tensor_core(100, 128, 64, Wgmma);"},
    {"product.tensor_core(40, 128, 64);"},
    {"product.tensor_core(128, 100, 64);"},
    {"product.tensor_core(128, 128, 24);"},
    {"product.tensor_core(128, 2147483647, 64);"},
    {"product.tensor_core([[a.height()|128]], 128, 64);"},
    {"gate.tensor_core(128, 256, 64);", "gated"},
    {"product.tensor_core(64, 64, 32, MmaSync).warps(3);"},
    {"product.tensor_core(128, 256, 64).warps(4);"},
    {"product.tensor_core(128, 128, 64).warps(2147483644);"},
    {"product.tensor_core(256, [[256|200]], 64);"},
    {"product.tensor_core(64, [[256|192]], 32).warp_specialize(PingPong, 3);"},
    {"product.tensor_core().warp_specialize(PingPong, [[9|4]]);"},
    {"product.tensor_core().warp_specialize([[Cooperative|PingPong]], 2);"},
    // Layouts
    {"product.tensor_core().swizzle([[c|a]], None);"},
    {"product.tensor_core(64, 64, 32).swizzle(a, Bytes128);"},
    {"product.tensor_core(64, 96, 32).tma_store(64, 2);"},
    {"product.tensor_core(64, 24, 32)[[.tma_store()|]];"},
    // Pipelines
    {"product.tensor_core(128, 256, 64).pipeline(5);"},
    {"product.tensor_core(128, 256, 64).pipeline(4);", "gemm", DType::f16, "sm_86"},
    {"product.tensor_core(64, 64, 32).pipeline(17);"},
    {"product.tensor_core(64, 64, 32).pipeline({1, 0, [[0|1]]}, {0, 1, 2});"},
    {"product.tensor_core(64, 64, 32).pipeline({0, 0, [[0|1]]}, {1, 2, 0});"},
    {"product.tensor_core(64, 64, 32).pipeline({0, 0, 1}, {0, [[0, 1|1, 2]]});"},
    {"product.tensor_core(64, 64, 32).pipeline({0, [[|0, ]]1}, {0, 1, 2});"},
    {"product.tensor_core(64, 64, 32).pipeline({0, [[-1|0]], 1}, {0, 1, 2});"},
    {"product.tensor_core(64, 64, 32).pipeline({0, 0, 1}[[|, {0, 1, 2}]]);"},
    {"product.tensor_core(64, 64, 32, [[Wgmma|MmaSync]]).pipeline({0, 0, 1}, {0, 1, 2});"},
    // Blocks
    {"product.tensor_core(64, 64, 32).cluster([[4, 4|2, 1]]);"},
    {"product.tensor_core(64, 64, 32).cluster(3, 1);"},
    {"product.tensor_core(64, 64, 32).cluster(2, 1).group_tiles(3);"},
    {"product.tensor_core(64, 64, 32)[[.cluster(2, 1)|]].split_k(2);"},
    {"product.tensor_core(128, 256, 32).split_k(8);"},
    {"product.tensor_core().warp_specialize(PingPong).persistent([[false|]]);"},
    // No attention
    {"product.flash_attention();"},
    {"output.flash_attention();", "attention"},
    {"total.flash_attention();", "attention"},
    {"[[weights.compute_root(); |]]weighted.flash_attention();", "attention"},
    {"[[scores.compute_root(); |]]weighted.flash_attention();", "attention"},
    {"[[peak.compute_root().vectorize(query, 4); |]]weighted.flash_attention();", "attention"},
    {"linear.flash_attention();", "inattentive"},
    {"scoreless.flash_attention();", "inattentive"},
    {"computed.flash_attention();", "inattentive"},
    {"by_least.flash_attention();", "inattentive"},
    {"by_unmasked.flash_attention();", "inattentive"},
    {"by_early.flash_attention();", "inattentive"},
    {"thresholded.flash_attention();", "inattentive"},
    {"half_grouped.flash_attention();", "inattentive"},
    {"too_wide.flash_attention();", "inattentive"},
    // Attention's settings
    {"weighted.flash_attention();", "attention", DType::f32},
    {"weighted.flash_attention([[Wgmma|MmaSync]]);", "attention", DType::f16, "sm_80"},
    {"weighted.flash_attention(16, 64).[[split_k(2)|warps(4, FullCol)]];", "attention", DType::f16, "sm_80"},
    {"weighted.flash_attention()[[.tensor_core()|]];", "attention"},
    {"weighted.flash_attention().cluster(2, 1);", "attention"},
    {"weighted.flash_attention([[Wgmma|MmaSync]]).split_k(2);", "attention"},
    {"weighted.flash_attention(100, 64, Wgmma);", "attention"},
    {"weighted.flash_attention(128, 100);", "attention"},
    {"weighted.flash_attention(192, 128);", "attention"},
    {"weighted.flash_attention([[256, 256|128, 64]], MmaSync);", "attention"},
    {"weighted.flash_attention(128, 64).warps([[4|8, FullRow]]);", "attention"},
    {"weighted.flash_attention(32, 32).warps(3);", "attention"},
    {"weighted.flash_attention(64, 64)[[.warp_specialize(PingPong)|]];", "attention"},
    {"weighted.flash_attention(128, 128).pipeline(4);", "attention"},
    {"weighted.flash_attention(16, 16).pipeline(2147483647);", "attention"},
    {"weighted.flash_attention(16, 16).pipeline([[{0, 0, 1}, {0, 1, 2}|2]]);", "attention"},
    {"weighted.flash_attention(16, 64).split_k(9);", "attention"},
    {"weighted.flash_attention(128, 64, MmaSync).split_k([[8|2]]);", "attention"},
};
// clang-format on

std::optional<Error> refusal(const Mistake& mistake, const std::string& text) {
  try {
    apply_schedule(Algorithm(mistake.generator, {.type = mistake.type}),
                   ScheduleFile::parse(text, "my.sched").evaluate(),
                   *mistake.arch == '\0' ? Target() : Target("cuda", mistake.arch));
  } catch (const Error& error) {
    CHECK(error.kind() == Error::Kind::bad_input);
    return error;
  }
  return std::nullopt;
}

/// A hint that says to try a value means it for the argument at which the error points.
std::string follow_hint(const Mistake& mistake, const Error& error) {
  std::string text = as_mended(mistake.schedule, error.hint());
  std::smatch value;
  if (text != mistake.schedule || !std::regex_search(error.hint(), value, std::regex(R"(^try (\w+))"))) return text;
  return text.replace(error.span().begin, error.span().end - error.span().begin, value.str(1));
}

TEST_CASE("each mistake has its place, its cause and a remedy that works") {
  std::string all;
  for (const Mistake& mistake : mistakes) {
    const std::optional<Error> error = refusal(mistake, as_mistaken(mistake.schedule));
    CHECK_MESSAGE(error, "accepted: ", std::string(mistake.schedule), " on ", std::string(mistake.generator));
    if (!error) continue;
    const std::string message = error->what(), mended = follow_hint(mistake, *error);
    // The other sums of `nearly` stand in its way one after another, so there it is enough to get further.
    if (const auto again = mended == mistake.schedule ? std::nullopt : refusal(mistake, mended);
        again && (mistake.generator != std::string("nearly") || again->cause() == error->cause()))
      FAIL_CHECK(message, "\nfollowing that gives\n", std::string(again->what()));
    CHECK_MESSAGE((message.starts_with("my.sched:") && message.find("\nhint: ") != std::string::npos), message);
    all += (all.empty() ? "" : "\n") + message + "\n";
  }
  check_golden("tests/kernel/tensor_core/diagnostics.txt", all);
}

}  // namespace
}  // namespace weft::test
