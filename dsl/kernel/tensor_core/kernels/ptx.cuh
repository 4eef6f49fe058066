#pragma once

#include "types.cuh"

/// Wrappers for inline PTX and CUDA's built-ins. An address in shared memory is a u32.
namespace weft::ptx {

// Threads

__forceinline__ int thread_index() { return threadIdx.x; }
__forceinline__ int block_index() { return blockIdx.x; }
__forceinline__ int block_count() { return gridDim.x; }
__forceinline__ void sync_block() { __syncthreads(); }
__forceinline__ void sync_warp() { __syncwarp(); }
__forceinline__ u32 shuffle(u32 value, int lane) { return __shfl_sync(~0U, value, lane); }
/// The value of the lane whose number differs from this one's in `bits`.
__forceinline__ u32 swap_lanes(u32 value, int bits) { return __shfl_xor_sync(~0U, value, bits); }
__forceinline__ bool any(bool condition) { return __any_sync(~0U, condition); }
__forceinline__ int warp_min(int value) { return __reduce_min_sync(~0U, value); }

__forceinline__ int cluster_size() {
  int blocks;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  return blocks;
}

__forceinline__ void sync_cluster() { asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory"); }

/// True in one lane of the warp, and always the same one.
__forceinline__ bool elect() {
  u32 elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

/// From sm_90 on, programmatic dependent launch starts a kernel while the previous one in its stream still runs. The
/// kernel must call this before it touches global memory.
__forceinline__ void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

template <int Count>
__forceinline__ void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__forceinline__ void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// Numbers

/// Makes the compiler keep a value in a register, rather than recompute it in every iteration of a loop.
template <class Word>
__forceinline__ void pin(Word& value) {
  asm volatile("" : "+r"(value));
}

__forceinline__ float widen(f16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

template <class T>
__forceinline__ u32 narrow_pair(float low, float high) {
  u32 pair;
  if constexpr (same_type<T, f16>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  if constexpr (same_type<T, bf16>) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

/// a·b + c, for both halves of each word.
template <class T>
__forceinline__ u32 fma_pair(u32 a, u32 b, u32 c) {
  if constexpr (same_type<T, f16>) asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  if constexpr (same_type<T, bf16>) asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}
/// (word & mask) ^ flips, in one instruction. The compiler would use two if both are constants.
__forceinline__ u32 and_xor(u32 word, u32 mask, u32 flips) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(flips));
  return word;
}
/// Each digit of `choice` picks one of the eight bytes.
__forceinline__ u32 permute(u32 low, u32 high, u32 choice) { return __byte_perm(low, high, choice); }
__forceinline__ u32 round_to_tf32(u32 bits) {
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
  return bits;
}

__forceinline__ float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Memory

__forceinline__ void add_atomically(u64 address, float value) {
  asm volatile("red.global.add.f32 [%0], %1;" ::"l"(address), "f"(value));
}

template <class T>
__forceinline__ T* global(u64 address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

__forceinline__ void prefetch(u64 address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }
__forceinline__ void prefetch_range(u64 address, u32 bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#endif
}

/// Loads `Size` bytes into whole words, at this point of the program. The L2 cache fetches their neighbours too.
template <int Size>
__forceinline__ void load_ahead(u32* to, u64 from) {
  if constexpr (Size == 1) asm volatile("ld.global.L2::256B.u8 %0, [%1];" : "=r"(to[0]) : "l"(from));
  if constexpr (Size == 2) asm volatile("ld.global.L2::256B.u16 %0, [%1];" : "=r"(to[0]) : "l"(from));
  if constexpr (Size == 4) asm volatile("ld.global.L2::256B.u32 %0, [%1];" : "=r"(to[0]) : "l"(from));
  if constexpr (Size == 8)
    asm volatile("ld.global.L2::256B.v2.u32 {%0, %1}, [%2];" : "=r"(to[0]), "=r"(to[1]) : "l"(from));
  if constexpr (Size == 16) {
    asm volatile("ld.global.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "l"(from));
  }
}
/// The same for 16 bytes, which are zeros if they do not exist.
__forceinline__ void load_ahead_if(u32 (&to)[4], u64 from, bool exists) {
  to[0] = to[1] = to[2] = to[3] = 0;
  asm volatile("{.reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4];}"
               : "+r"(to[0]), "+r"(to[1]), "+r"(to[2]), "+r"(to[3])
               : "l"(from), "r"(u32{exists}));
}
/// Loads 1, 2 or 4 bytes into the low bits of a word, or gives 0 if they do not exist.
template <int Bytes>
__forceinline__ u32 load_if(u64 from, bool exists) {
  u32 bits = 0;
  if constexpr (Bytes == 1) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u8 %0, [%1];}"
                 : "+r"(bits)
                 : "l"(from), "r"(u32{exists}));
  } else if constexpr (Bytes == 2) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u16 %0, [%1];}"
                 : "+r"(bits)
                 : "l"(from), "r"(u32{exists}));
  } else {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u32 %0, [%1];}"
                 : "+r"(bits)
                 : "l"(from), "r"(u32{exists}));
  }
  return bits;
}
/// Keeps the compiler from moving later loads above this point, where their results would need more registers.
__forceinline__ void keep_order() { __syncwarp(); }

/// The block's shared memory, aligned for the widest swizzle.
__forceinline__ u32 shared_base() {
  extern __shared__ __align__(1024) u8 shared_memory[];
  return static_cast<u32>(__cvta_generic_to_shared(shared_memory));
}

template <class T>
__forceinline__ T& shared(u32 address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

/// Maps an address to the same offset in another block of the cluster (distributed shared memory).
__forceinline__ u32 in_block(u32 address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__forceinline__ void store_in_block(u32 address, int rank, const float* four) {
  asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(in_block(address, rank)), "f"(four[0]),
               "f"(four[1]), "f"(four[2]), "f"(four[3])
               : "memory");
}

/// Starts an asynchronous 16-byte copy, which reads `bytes` bytes from global memory and fills the rest with zeros.
__forceinline__ void copy_async(u32 to, u64 from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
}

/// The same for all 16 bytes or none, in fewer instructions. With `Cached` they pass through the L1 cache.
template <bool Cached>
__forceinline__ void copy_async_if(u32 to, u64 from, bool exists) {
#define WEFT_COPY(level)                                                                                              \
  asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async." level ".shared.global [%0], [%1], 16, p;}" ::"r"(to), \
               "l"(from), "r"(u32{exists})                                                                            \
               : "memory")
  if constexpr (Cached) WEFT_COPY("ca");
  if constexpr (!Cached) WEFT_COPY("cg");
#undef WEFT_COPY
}

__forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
__forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Four 8×8 matrices of 16-bit elements. Each lane gives the address of one row.
template <bool Transpose>
__forceinline__ void load_matrices(u32 (&to)[4], u32 row) {
  if constexpr (Transpose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  }
}

__forceinline__ void store_matrices(u32 row, const u32 (&from)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(from[0]),
               "r"(from[1]), "r"(from[2]), "r"(from[3])
               : "memory");
}

// Barriers in shared memory

__forceinline__ void init_barrier(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

__forceinline__ void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

__forceinline__ void arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__forceinline__ void arrive_in_block(u32 barrier, int rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier, rank)) : "memory");
}

__forceinline__ void arrive_expecting(u32 barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/// Arrives once all this thread's earlier `copy_async` calls have finished.
__forceinline__ void arrive_after_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

/// Waits until the phase with this parity has completed. On a new barrier, a wait for parity 1 returns at once.
__forceinline__ void wait(u32 barrier, u32 parity) {
  asm volatile(
      "{.reg .pred over;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
      "@!over bra again;}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// The tensor memory accelerator (TMA)

__forceinline__ void prefetch_map(const void* map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory"); }

__forceinline__ void tma_load(u32 to, const void* map, const int (&at)[4], u32 barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
      "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(barrier)
      : "memory");
}

/// Loads into, and signals, each block of the cluster that has a bit in `blocks`.
__forceinline__ void tma_multicast(u32 to, const void* map, const int (&at)[4], u32 barrier, u16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
      "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(barrier), "h"(blocks)
      : "memory");
}

/// Makes the stores to shared memory that this thread has made or waited for visible to `tma_store` and to wgmma.
__forceinline__ void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__forceinline__ void tma_store(const void* map, const int (&at)[4], u32 from) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(map),
               "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(from)
               : "memory");
}

__forceinline__ void commit_tma_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until all but the last `Pending` groups of stores have read their shared memory.
template <int Pending>
__forceinline__ void wait_for_tma_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// Tensor cores

/// Adds a 16×8 product, 32 bytes deep along k, to the accumulators. Each lane of the warp holds four.
template <class T, class Sum>
__forceinline__ void mma(Sum* acc, const u32 (&a)[4], const u32* b) {
#define WEFT_MMA(Type, form, held)                                                                \
  if constexpr (same_type<T, Type>)                                                               \
  asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : held(acc[0]), held(acc[1]), held(acc[2]), held(acc[3])                                    \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#define WEFT_BYTES(A, B, types, held)                \
  {                                                  \
    using Both = Bytes<A, B>;                        \
    WEFT_MMA(Both, "m16n8k32.row.col." types, held); \
  }
  WEFT_MMA(f16, "m16n8k16.row.col.f32.f16.f16.f32", "+f");
  WEFT_MMA(bf16, "m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  WEFT_MMA(float, "m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  WEFT_BYTES(e4m3, e4m3, "f32.e4m3.e4m3.f32", "+f")
  WEFT_BYTES(e4m3, e5m2, "f32.e4m3.e5m2.f32", "+f")
  WEFT_BYTES(e5m2, e4m3, "f32.e5m2.e4m3.f32", "+f")
  WEFT_BYTES(e5m2, e5m2, "f32.e5m2.e5m2.f32", "+f")
  WEFT_BYTES(i8, i8, "s32.s8.s8.s32", "+r")
  WEFT_BYTES(i8, u8, "s32.s8.u8.s32", "+r")
  WEFT_BYTES(u8, i8, "s32.u8.s8.s32", "+r")
  WEFT_BYTES(u8, u8, "s32.u8.u8.s32", "+r")
#undef WEFT_BYTES
#undef WEFT_MMA
}

/// Issues a warpgroup's product of 64 rows by `Columns`, 32 bytes deep along k, from two shared-memory descriptors. The
/// instruction lists every accumulator register, so the emitter writes each specialisation.
template <class T, int Columns, bool AKMajor, bool BKMajor, class Sum>
__forceinline__ void wgmma(Sum (&acc)[Columns / 2], u64 a, u64 b, bool accumulate);

/// Like `wgmma`, but `a` is in registers, laid out as for mma.sync.
template <class T, int Columns, bool BKMajor = false>
__forceinline__ void wgmma_from_registers(float (&acc)[Columns / 2], const u32 (&a)[4], u64 b, bool accumulate);

__forceinline__ void begin_wgmmas() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__forceinline__ void commit_wgmmas() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
__forceinline__ void wait_for_wgmmas() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving a use of an accumulator across this point. It does not know that wgmma is async.
__forceinline__ void pin(float& accumulator) { asm volatile("" : "+f"(accumulator)::"memory"); }
__forceinline__ void pin_sum(i32& accumulator) { asm volatile("" : "+r"(accumulator)::"memory"); }
__forceinline__ void pin_sum(float& accumulator) { pin(accumulator); }

}  // namespace weft::ptx
