#include "runtime/tensor/interleave.h"

#include <cstring>

namespace weft {
namespace {

/// At -O2 a compiler vectorises only a loop that leaves no remainder, so pixels go in groups of a fixed size.
constexpr std::int64_t group = 64;

/// The planes pass through a local array, which tells the compiler that they do not overlap.
template <std::size_t bytes, int channels>
[[gnu::always_inline]] inline void copy_group(const PixelRun& run, char* to, const char* from, std::int64_t count) {
  char planes[channels][group * bytes];
  if (run.to_planes) {
    for (std::int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int c = 0; c < channels; ++c) std::memcpy(planes[c] + i * bytes, from + (i * channels + c) * bytes, bytes);
    }
    for (int c = 0; c < channels; ++c) std::memcpy(to + c * run.plane_stride, planes[c], count * bytes);
  } else {
    for (int c = 0; c < channels; ++c) std::memcpy(planes[c], from + c * run.plane_stride, count * bytes);
    for (std::int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int c = 0; c < channels; ++c) std::memcpy(to + (i * channels + c) * bytes, planes[c] + i * bytes, bytes);
    }
  }
}

template <std::size_t bytes, int channels>
[[gnu::always_inline]] inline void copy_groups(const PixelRun& run, char* to, const char* from) {
  const std::int64_t to_step = bytes * (run.to_planes ? 1 : channels),
                     from_step = bytes * (run.to_planes ? channels : 1);
  std::int64_t done = 0;
  for (; done + group <= run.count; done += group)
    copy_group<bytes, channels>(run, to + done * to_step, from + done * from_step, group);
  copy_group<bytes, channels>(run, to + done * to_step, from + done * from_step, run.count - done);
}

template <std::size_t bytes>
[[gnu::always_inline]] inline void copy_samples(const PixelRun& run, char* to, const char* from) {
  if (run.channels == 2) return copy_groups<bytes, 2>(run, to, from);
  run.channels == 3 ? copy_groups<bytes, 3>(run, to, from) : copy_groups<bytes, 4>(run, to, from);
}

[[gnu::always_inline]] inline void copy_run(const PixelRun& run, char* to, const char* from) {
  if (run.sample_bytes == 1) return copy_samples<1>(run, to, from);
  run.sample_bytes == 2 ? copy_samples<2>(run, to, from) : copy_samples<4>(run, to, from);
}

#if defined(__x86_64__)
/// The baseline of x86-64 cannot shuffle bytes.
[[gnu::target("avx2")]] void copy_run_with_avx2(const PixelRun& run, char* to, const char* from) {
  copy_run(run, to, from);
}
#endif

}  // namespace

void copy_pixels(const PixelRun& run, char* to, const char* from) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return copy_run_with_avx2(run, to, from);
#endif
  copy_run(run, to, from);
}

}  // namespace weft
