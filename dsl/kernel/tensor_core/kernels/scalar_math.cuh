#pragma once

#include "ptx.cuh"

/// The functions that translated Halide expressions call. An f16 or a bf16 value is held in a float.
namespace weft {

template <class To, class From>
__forceinline__ To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To bits;
  memcpy(&bits, &value, sizeof bits);  // NVRTC has no bit_cast before 12.3.
  return bits;
}

__forceinline__ float infinity() { return bits_as<float>(0x7F800000U); }

template <class T>
__forceinline__ T widen(T value) {
  return value;
}
__forceinline__ float widen(f16 value) { return ptx::widen(value); }
__forceinline__ float widen(bf16 value) { return bits_as<float>(static_cast<u32>(value.bits) << 16); }

template <class T>
__forceinline__ T narrow(float value) {
  return {static_cast<u16>(ptx::narrow_pair<T>(value, 0))};
}

/// Loads an element. The address is an integer, as NVRTC 13.0 may hang optimising an epilogue that indexes pointers.
template <class T>
__forceinline__ T element(u64 address, i64 index) {
  return *ptx::global<const T>(address + index * sizeof(T));
}

/// Loads an element that is the same for a whole tile. It uses a generic address, because NVRTC 13.0 may hang on a mask
/// that reads such an element as global memory.
template <class T>
__forceinline__ T uniform_element(u64 address, i64 index) {
  return *reinterpret_cast<const T*>(address + index * sizeof(T));
}

/// Halide's division: the remainder is never negative, and a divisor of zero gives zero.
template <class T>
__forceinline__ T remainder_of(T a, T b) {
  if (b == 0 || (b < 0 && b == T(-1))) return 0;
  const T rest = a % b;
  return rest >= 0 ? rest : b < 0 ? rest - b : rest + b;
}

template <class T>
__forceinline__ T quotient_of(T a, T b) {
  if (b == 0) return 0;
  const T quotient = a / b;
  return a - quotient * b >= 0 ? quotient : b < 0 ? quotient + 1 : quotient - 1;
}

/// The quotient of a number that is not negative, given the divisor's word from `reciprocal_of` in emit/scalars.cpp.
__forceinline__ int divide(int number, i64 reciprocal) {
  return static_cast<int>(u64{static_cast<u32>(number)} * static_cast<u32>(reciprocal) >> (reciprocal >> 32));
}

/// erf with an absolute error of at most 2⁻¹⁹, in a third of erff's instructions. Relative accuracy near 0 would be
/// lost anyway once a constant is added, as in a GELU. The polynomial is a minimax fit of log2(erfc(x))/x.
__forceinline__ float erf_beside_constant(float x) {
  const float size = fabsf(x);
  float fit = -0.0029441027F;
  fit = fmaf(fit, size, 0.0295898591F);
  fit = fmaf(fit, size, -0.148665431F);
  fit = fmaf(fit, size, -0.918509444F);
  fit = fmaf(fit, size, -1.627889F);
  return copysignf(1 - ptx::fast_exp2(fit * size), x);
}

__forceinline__ float fast_exp(float x) { return ptx::fast_exp2(x * 1.44269504F); }

}  // namespace weft
