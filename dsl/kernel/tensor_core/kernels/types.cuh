#pragma once

namespace weft {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

// These are storage types only. Arithmetic is done in f32, so no header of the CUDA Toolkit is needed.
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

// Operands of one byte are moved as integers. These name their types for the instruction, and may differ for a and b.
struct e4m3;
struct e5m2;
template <class A, class B>
struct Bytes {
  using First = A;
  using Second = B;
};

template <class A, class B>
inline constexpr bool same_type = false;
template <class A>
inline constexpr bool same_type<A, A> = true;

template <bool IsFirst, class First, class Second>
struct EitherOf {
  using Type = Second;
};
template <class First, class Second>
struct EitherOf<true, First, Second> {
  using Type = First;
};
template <bool IsFirst, class First, class Second>
using Either = typename EitherOf<IsFirst, First, Second>::Type;

/// Adjacent elements, aligned so that one instruction loads or stores them all.
template <class T, int Count>
struct alignas(sizeof(T) * Count) Vector {
  T at[Count];
};

template <int Value>
struct Constant {
  static constexpr int value = Value;
};

/// Calls `body` with a Constant for each number from 0 to `Count` - 1. Unlike an unrolled loop, it never gives a
/// large array a variable index, so the array is sure to stay in registers.
template <int Count, class Body, int... Values>
__forceinline__ void repeat(const Body& body, Constant<Values>... values) {
  if constexpr (sizeof...(Values) == Count) {
    (body(values), ...);
  } else {
    repeat<Count>(body, values..., Constant<sizeof...(Values)>());
  }
}

constexpr int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }

constexpr int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace weft
