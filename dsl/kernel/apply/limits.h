#pragma once

namespace weft::limits {

// Beyond these limits Halide or LLVM takes minutes, runs out of memory or overflows an index.
inline constexpr int split_factor = 1 << 20;  ///< Also limits an alignment, a fold and a ring buffer.
inline constexpr int loops_in_a_stage = 32;
inline constexpr int splits_in_a_stage = 64;  ///< Counted apart from loops, since a fuse removes a loop.
inline constexpr int new_funcs = 1024;        ///< Made by in, clone_in and rfactor.
inline constexpr int vector_lanes = 1024;     ///< The product over nested vectorised loops.
inline constexpr int unrolled_copies = 1024;  ///< The product over nested unrolled loops.
inline constexpr int unrolled_lanes = 16384;  ///< Vector lanes times unrolled copies.
inline constexpr int specializations = 64;
inline constexpr int inlined_operations = 4000;  ///< In one definition, after CSE.
inline constexpr int stack_bytes = 1 << 20;

inline constexpr int gpu_threads = 1024;
inline constexpr int gpu_threads_z = 64;
inline constexpr int gpu_blocks_y_and_z = 65535;        ///< In one launch.
inline constexpr int portable_shared_bytes = 48 << 10;  ///< In a block, on any CUDA GPU, and the limit on OpenCL.

}  // namespace weft::limits
