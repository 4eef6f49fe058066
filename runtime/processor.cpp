#include "runtime/processor.h"

#include <map>
#include <sstream>

namespace weft {
namespace {

/// Halide's own test goes by the processor's family, which misleads it where a virtual machine hides some features.
/// Each of its features stands for a whole generation, so it needs those before it too.
std::map<std::string, bool> detect_features() {
#if defined(__x86_64__)
  __builtin_cpu_init();
#define WEFT_HAS(feature) (__builtin_cpu_supports(feature) != 0)
  const bool avx2 = WEFT_HAS("avx2") && WEFT_HAS("fma") && WEFT_HAS("bmi2");
  const bool avx512 = avx2 && WEFT_HAS("avx512f") && WEFT_HAS("avx512cd");
  const bool skylake = avx512 && WEFT_HAS("avx512vl") && WEFT_HAS("avx512bw") && WEFT_HAS("avx512dq");
  const bool cannonlake = skylake && WEFT_HAS("avx512ifma") && WEFT_HAS("avx512vbmi");
  const bool zen4 = cannonlake && WEFT_HAS("avx512bf16") && WEFT_HAS("avx512vnni");
  const bool vnni = avx2 && WEFT_HAS("avxvnni");
  return {{"sse41", WEFT_HAS("sse4.1")},
          {"avx", WEFT_HAS("avx")},
          {"f16c", WEFT_HAS("f16c")},
          {"fma", WEFT_HAS("fma")},
          {"fma4", WEFT_HAS("fma4")},
          {"avx2", avx2},
          {"avxvnni", vnni},
          {"avx512", avx512},
          {"avx512_skylake", skylake},
          {"avx512_cannonlake", cannonlake},
          {"avx512_zen4", zen4},
          {"avx512_zen5", zen4 && vnni && WEFT_HAS("avx512vp2intersect")},
          {"avx512_sapphirerapids", zen4 && vnni && WEFT_HAS("amx-bf16")},
          // These cannot be asked for, so a bundle never takes them.
          {"avx512_knl", false},
          {"avx10_1", false},
          {"x86apx", false}};
#undef WEFT_HAS
#else
  return {};
#endif
}

}  // namespace

std::string missing_feature(const std::string& target) {
  static const std::map<std::string, bool> features = detect_features();
  std::istringstream parts(target);
  for (std::string part; std::getline(parts, part, '-');) {
    if (features.contains(part) && !features.at(part)) return part;
  }
  return "";
}

}  // namespace weft
