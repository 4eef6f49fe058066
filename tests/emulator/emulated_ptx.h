#pragma once

// What dsl/kernel/tensor_core/kernels/ptx.cuh declares, on the emulator.

#include <math.h>
#include <string.h>

#include "tests/emulator/machine.h"

#define __forceinline__ inline
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)

#include "types.cuh"

namespace weft::ptx {

using emulator::arrive_after_copies;
using emulator::block_count;
using emulator::block_index;
using emulator::cluster_size;
using emulator::copy_async;
using emulator::init_barrier;
using emulator::Queue;
using emulator::shuffle;
using emulator::sync_block;
using emulator::sync_cluster;
using emulator::sync_warp;
using emulator::thread_index;
using emulator::wait;

template <class T>
constexpr emulator::Element element = same_type<T, f16>    ? emulator::Element::f16
                                      : same_type<T, bf16> ? emulator::Element::bf16
                                      : same_type<T, e4m3> ? emulator::Element::e4m3
                                      : same_type<T, e5m2> ? emulator::Element::e5m2
                                      : same_type<T, i8>   ? emulator::Element::s8
                                      : same_type<T, u8>   ? emulator::Element::u8
                                                           : emulator::Element::tf32;
template <class T>
constexpr emulator::Elements elements = {element<T>, element<T>};
template <class A, class B>
constexpr emulator::Elements elements<Bytes<A, B>> = {element<A>, element<B>};

inline bool elect() { return thread_index() % 32 == 0; }
inline u32 swap_lanes(u32 value, int bits) { return shuffle(value, thread_index() % 32 ^ bits); }

inline int warp_min(int value) {
  for (int bits = 1; bits < 32; bits *= 2) {
    const int other = static_cast<int>(swap_lanes(value, bits));
    value = other < value ? other : value;
  }
  return value;
}

inline bool any(bool condition) { return warp_min(condition ? 0 : 1) == 0; }

// These order or prepare what the emulator does in order anyway.
inline void wait_for_earlier_kernels() {}
inline void publish_barriers() {}
inline void publish_shared() {}
inline void prefetch_map(const void*) {}
inline void prefetch(u64) {}
inline void prefetch_range(u64, u32) {}
inline void keep_order() {}
inline void begin_wgmmas() {}
template <class T>
void pin(T&) {}
template <class T>
void pin_sum(T&) {}
template <int Count>
void release_registers() {}
template <int Count>
void claim_registers() {}

inline float widen(f16 value) { return emulator::widen(element<f16>, value.bits); }
inline void add_atomically(u64 address, float value) { *reinterpret_cast<float*>(address) += value; }
inline float fast_exp2(float x) { return exp2f(x); }
inline u32 round_to_tf32(u32 bits) { return emulator::narrow(element<float>, __builtin_bit_cast(float, bits)); }

template <class T>
u32 narrow_pair(float low, float high) {
  return emulator::narrow(element<T>, low) | emulator::narrow(element<T>, high) << 16;
}

template <class T>
u32 fma_pair(u32 a, u32 b, u32 c) {
  const auto half = [&](int shift) {
    const auto of = [&](u32 word) { return emulator::widen(element<T>, word >> shift & 0xFFFF); };
    return fmaf(of(a), of(b), of(c));
  };
  return narrow_pair<T>(half(0), half(16));
}
inline u32 and_xor(u32 word, u32 mask, u32 flips) { return (word & mask) ^ flips; }
inline u32 permute(u32 low, u32 high, u32 choice) {
  u32 word = 0;
  for (int i = 0; i < 4; ++i) word |= ((u64{high} << 32 | low) >> 8 * (choice >> 4 * i & 7) & 0xFF) << 8 * i;
  return word;
}

template <int Size>
void load_ahead(u32* to, u64 from) {
  to[0] = 0;
  emulator::load_global(to, from, Size);
}
inline void load_ahead_if(u32 (&to)[4], u64 from, bool exists) {
  memset(to, 0, sizeof to);
  if (exists) emulator::load_global(to, from, sizeof to);
}
template <int Bytes>
u32 load_if(u64 from, bool exists) {
  u32 bits = 0;
  if (exists) emulator::load_global(&bits, from, Bytes);
  return bits;
}
template <class T>
T* global(u64 address) {
  return reinterpret_cast<T*>(address);
}

inline u32 shared_base() { return emulator::shared_base; }

template <class T>
T& shared(u32 address) {
  return *static_cast<T*>(emulator::shared(address, sizeof(T)));
}

inline void store_in_block(u32 address, int rank, const float* four) {
  memcpy(emulator::shared(address, 16, rank), four, 16);
}

template <bool Cached>
void copy_async_if(u32 to, u64 from, bool exists) {
  copy_async(to, from, exists ? 16 : 0);
}
inline void commit_copies() { commit(Queue::copies); }
inline void commit_tma_stores() { commit(Queue::boxes); }
inline void commit_wgmmas() { commit(Queue::wgmmas); }

template <int Pending>
void wait_for_copies() {
  wait_for(Queue::copies, Pending);
}

template <int Pending>
void wait_for_tma_stores() {
  wait_for(Queue::boxes, Pending);
}

template <int Pending>
void wait_for_wgmmas() {
  wait_for(Queue::wgmmas, Pending);
  sync_warp();
}

template <bool Transpose>
void load_matrices(u32 (&to)[4], u32 row) {
  emulator::load_matrices(to, row, Transpose);
}

inline void store_matrices(u32 row, const u32 (&from)[4]) { emulator::store_matrices(row, from); }

inline void arrive(u32 barrier) { emulator::arrive(barrier, -1, 0); }
inline void arrive_in_block(u32 barrier, int rank) { emulator::arrive(barrier, rank, 0); }
inline void arrive_expecting(u32 barrier, int bytes) { emulator::arrive(barrier, -1, bytes); }

inline void tma_load(u32 to, const void* map, const int (&at)[4], u32 barrier) {
  emulator::tma_load(to, map, at, barrier, 0);
}

inline void tma_multicast(u32 to, const void* map, const int (&at)[4], u32 barrier, u16 blocks) {
  emulator::tma_load(to, map, at, barrier, blocks);
}

inline void tma_store(const void* map, const int (&at)[4], u32 from) { emulator::tma_store(map, at, from); }

template <class T, class Sum>
void mma(Sum* sums, const u32 (&a)[4], const u32* b) {
  emulator::mma(elements<T>, sums, a, b);
}

template <class T, int Columns, bool AKMajor, bool BKMajor, class Sum>
void wgmma(Sum (&sums)[Columns / 2], u64 a, u64 b, bool accumulate) {
  emulator::wgmma(elements<T>, Columns, sums, {a, AKMajor}, {b, BKMajor}, accumulate);
}

template <class T, int Columns, bool BKMajor = false>
void wgmma_from_registers(float (&sums)[Columns / 2], const u32 (&a)[4], u64 b, bool accumulate) {
  emulator::wgmma_from_registers(element<T>, Columns, sums, a, {b, BKMajor}, accumulate);
}

}  // namespace weft::ptx
