// What kernels call for stream_stores(), since Halide cannot emit a non-temporal store itself. Each function writes
// `count` adjacent vectors to their own addresses. The thread pool's locked instructions order these stores before any
// other thread reads them.

#if defined(__x86_64__)

#include <immintrin.h>

#include <cstdint>

namespace {

template <class Vector>
bool is_aligned(const Vector* address) {
  return reinterpret_cast<std::uintptr_t>(address) % sizeof(Vector) == 0;
}

}  // namespace

extern "C" {

[[gnu::target("avx512f")]] int weft_stream_64(__m512i* const* to, const __m512i* from, int count) {
  for (int i = 0; i < count; ++i) {
    const __m512i value = _mm512_loadu_si512(from + i);
    is_aligned(to[i]) ? _mm512_stream_si512(to[i], value) : _mm512_storeu_si512(to[i], value);
  }
  return 0;
}

[[gnu::target("avx")]] int weft_stream_32(__m256i* const* to, const __m256i* from, int count) {
  for (int i = 0; i < count; ++i) {
    const __m256i value = _mm256_loadu_si256(from + i);
    is_aligned(to[i]) ? _mm256_stream_si256(to[i], value) : _mm256_storeu_si256(to[i], value);
  }
  return 0;
}

int weft_stream_16(__m128i* const* to, const __m128i* from, int count) {
  for (int i = 0; i < count; ++i) {
    const __m128i value = _mm_loadu_si128(from + i);
    is_aligned(to[i]) ? _mm_stream_si128(to[i], value) : _mm_storeu_si128(to[i], value);
  }
  return 0;
}

}  // extern "C"

#endif
