#include "runtime/host/processor.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

#include <map>
#include <optional>
#include <sstream>

namespace weft {
namespace {

/// Whether each feature is present. One that cannot be detected has no value.
using Features = std::map<std::string, std::optional<bool>>;

#if defined(__x86_64__)

/// Halide's own detection goes by the CPU family, which is wrong where a virtual machine hides some features. For most
/// features Halide has LLVM target a whole CPU generation, so each one here also requires the rest of its generation.
Features detect_features() {
  __builtin_cpu_init();
#define WEFT_HAS(feature) (__builtin_cpu_supports(feature) != 0)
  const bool sse41 = WEFT_HAS("ssse3") && WEFT_HAS("sse4.1");
  const bool avx = sse41 && WEFT_HAS("avx") && WEFT_HAS("sse4.2") && WEFT_HAS("popcnt");
  const bool avx2 = avx && WEFT_HAS("avx2") && WEFT_HAS("fma") && WEFT_HAS("f16c") && WEFT_HAS("bmi") &&
                    WEFT_HAS("bmi2") && WEFT_HAS("lzcnt") && WEFT_HAS("movbe");
  const bool avx512 = avx2 && WEFT_HAS("avx512f") && WEFT_HAS("avx512cd");
  const bool skylake = avx512 && WEFT_HAS("avx512vl") && WEFT_HAS("avx512bw") && WEFT_HAS("avx512dq");
  const bool cannonlake = skylake && WEFT_HAS("avx512ifma") && WEFT_HAS("avx512vbmi");
  const bool icelake = cannonlake && WEFT_HAS("avx512vnni") && WEFT_HAS("avx512vbmi2") && WEFT_HAS("avx512bitalg") &&
                       WEFT_HAS("avx512vpopcntdq") && WEFT_HAS("gfni");
  const bool bf16 = icelake && WEFT_HAS("avx512bf16");
  const bool zen4 = bf16 && WEFT_HAS("sse4a");
  const bool vnni = avx2 && WEFT_HAS("avxvnni");
  const bool amx = WEFT_HAS("amx-tile") && WEFT_HAS("amx-int8") && WEFT_HAS("amx-bf16");
  return {{"sse41", sse41},
          {"avx", avx},
          {"f16c", avx && WEFT_HAS("f16c")},
          {"fma", avx && WEFT_HAS("fma")},
          {"fma4", avx && WEFT_HAS("fma4")},
          {"avx2", avx2},
          {"avxvnni", vnni},
          {"avx512", avx512},
          {"avx512_skylake", skylake},
          {"avx512_cannonlake", cannonlake},
          {"avx512_zen4", zen4},
          {"avx512_zen5", zen4 && vnni && WEFT_HAS("avx512vp2intersect")},
          {"avx512_sapphirerapids", bf16 && vnni && amx && WEFT_HAS("avx512fp16")},
          {"avx512_knl", std::nullopt},
          {"avx10_1", std::nullopt},
          {"x86apx", std::nullopt}};
#undef WEFT_HAS
}

#elif defined(__aarch64__)

/// Linux reports no version of the architecture, so each version is known by the instructions that it added.
Features detect_features() {
  const auto has = [](unsigned long bits) { return (getauxval(AT_HWCAP) & bits) == bits; };
  const auto has2 = [](unsigned long bits) { return (getauxval(AT_HWCAP2) & bits) == bits; };
  const bool v81 = has(HWCAP_ATOMICS | HWCAP_ASIMDRDM | HWCAP_CRC32);
  const bool v82 = v81 && has(HWCAP_DCPOP);
  const bool v83 = v82 && has(HWCAP_JSCVT | HWCAP_FCMA | HWCAP_LRCPC);
  const bool v84 = v83 && has(HWCAP_FLAGM | HWCAP_ILRCPC | HWCAP_ASIMDDP);
  const bool v85 = v84 && has2(HWCAP2_FLAGM2 | HWCAP2_FRINT);
  Features features = {{"arm_dot_prod", has(HWCAP_ASIMDDP)},
                       {"arm_fp16", has(HWCAP_FPHP | HWCAP_ASIMDHP)},
                       {"sve", has(HWCAP_SVE)},
                       {"sve2", has(HWCAP_SVE) && has2(HWCAP2_SVE2)},
                       {"armv81a", v81},
                       {"armv82a", v82},
                       {"armv83a", v83},
                       {"armv84a", v84},
                       {"armv85a", v85},
                       {"armv86a", v85 && has2(HWCAP2_I8MM | HWCAP2_BF16)},
                       {"armv87a", std::nullopt},
                       {"armv88a", std::nullopt},
                       {"armv89a", std::nullopt}};
  // Code for SVE is correct only at the vector length that it was compiled for.
  const int own_bits = has(HWCAP_SVE) ? 8 * (prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK) : 128;
  for (int bits = 128; bits <= 2048; bits += 128) features["vector_bits_" + std::to_string(bits)] = bits == own_bits;
  return features;
}

#else
#error "Weft runs on x86-64 and on 64-bit Arm"
#endif

/// Never destroyed, since a program may call a bundle while it exits.
const Features& features() {
  static const Features& instance = *new Features(detect_features());
  return instance;
}

}  // namespace

std::string missing_feature(const std::string& target) {
  std::istringstream parts(target);
  for (std::string part; std::getline(parts, part, '-');) {
    if (features().contains(part) && !features().at(part).value_or(false)) return part;
  }
  return "";
}

bool is_undetectable(const std::string& feature) {
  return features().contains(feature) && !features().at(feature).has_value();
}

}  // namespace weft
