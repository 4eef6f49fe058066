#pragma once

#include "tiles.cuh"

namespace weft::wgmma {

/// Builds wgmma's shared-memory descriptor for an operand, at `first + fixed` along m or n and at byte `depth` along k.
template <class Operand>
__forceinline__ u64 make_descriptor(u32 stage, int first, int fixed, int depth) {
  constexpr u64 width = Operand::panel_bytes;
  constexpr u64 next_panel = Operand::rows * width, next_8_rows = 8 * width;
  constexpr bool swapped = !Operand::k_major && !Operand::swizzled;
  constexpr u64 mode = !Operand::swizzled ? 0 : width == 128 ? 1 : width == 64 ? 2 : 3;
  constexpr u64 layout =
      (swapped ? next_8_rows : next_panel) / 16 << 16 | (swapped ? next_panel : next_8_rows) / 16 << 32 | mode << 62;
  // Each start is in a row that is a multiple of 8, where the swizzle moves nothing.
  constexpr int pitch = Operand::k_major ? width : Operand::rows * Operand::element_bytes;
  const u32 deeper = Operand::k_major ? Operand::offset(0, depth) : depth / Operand::element_bytes * width;
  const u32 low = static_cast<u32>(layout) + (stage + first * pitch) % (1U << 18) / 16 + (fixed * pitch + deeper) / 16;
  return (layout >> 32 << 32) | low;
}

/// A block's position in its cluster. TMA multicasts a to the blocks of a row, and b to those of a column. With
/// split-K, the cluster's blocks work on the same output tile instead, and each takes a part of k.
template <class Tile>
struct Cluster {
  static constexpr int sharers = Tile::cluster_m * Tile::cluster_n;
  static constexpr int size = sharers * Tile::split;

  static __forceinline__ u32 index() { return static_cast<u32>(ptx::block_index()) / size; }
  static __forceinline__ u32 count() { return static_cast<u32>(ptx::block_count()) / size; }
  static __forceinline__ int rank() { return static_cast<int>(static_cast<u32>(ptx::block_index()) % size); }
  static __forceinline__ int row() { return rank() % Tile::cluster_m; }
  static __forceinline__ int column() { return rank() / Tile::cluster_m % Tile::cluster_n; }
  static __forceinline__ int part() { return rank() / sharers; }

  /// The multicast masks, with a bit for each block in this block's row or column.
  static __forceinline__ u32 row_blocks() { return ((1U << sharers) - 1) / ((1U << Tile::cluster_m) - 1) << row(); }
  static __forceinline__ u32 column_blocks() { return ((1U << Tile::cluster_m) - 1) << column() * Tile::cluster_m; }
};

/// A position in the circular buffer of pipeline stages, which the producer fills and the consumers empty. Each stage
/// has a "full" and an "empty" mbarrier. Shared memory holds the stages, the epilogue's staging buffers and the
/// barriers.
template <class Tile>
class Ring {
 public:
  static constexpr int stage_bytes = Tile::A::stage_bytes + Tile::B::stage_bytes;

  static __forceinline__ u32 staging() { return ptx::shared_base() + Tile::stages * stage_bytes; }
  /// The ping-pong barrier, at which a consumer group waits for the previous group to finish its main loop.
  static __forceinline__ u32 turn(int group) { return barrier(2 * Tile::stages + group); }

  /// A stage is full when `loaders` threads have arrived, and the bytes that they expect from TMA.
  static __forceinline__ void init_barriers(int loaders) {
    constexpr int warps = Tile::warps_m * Tile::warps_n;
    for (int stage = 0; stage < Tile::stages; ++stage) {
      ptx::init_barrier(barrier(stage), loaders);
      // Every block that multicasts into a stage must wait for the consumer warps of all the blocks that it writes to.
      ptx::init_barrier(barrier(Tile::stages + stage), warps * (Tile::cluster_m + Tile::cluster_n - 1));
    }
    for (int group = 0; group < Tile::consumer_groups; ++group) ptx::init_barrier(turn(group), warps);
    ptx::publish_barriers();
  }

  __forceinline__ u32 a() const { return ptx::shared_base() + stage_ * stage_bytes; }
  __forceinline__ u32 b() const { return a() + Tile::A::stage_bytes; }
  __forceinline__ u32 full() const { return barrier(stage_); }
  __forceinline__ u32 empty() const { return barrier(Tile::stages + stage_); }

  __forceinline__ void wait_until_full() const { ptx::wait(full(), parity_); }
  __forceinline__ void wait_until_empty() const { ptx::wait(empty(), parity_ ^ 1); }

  /// Signals that this warp has finished reading the stage whose "empty" barrier is given.
  static __forceinline__ void release(u32 empty) {
    const int lane = ptx::thread_index() % 32;
    if constexpr (Cluster<Tile>::sharers == 1) {
      if (lane == 0) ptx::arrive(empty);
    } else if ((Cluster<Tile>::row_blocks() | Cluster<Tile>::column_blocks()) >> lane & 1) {
      ptx::arrive_in_block(empty, lane);
    }
  }

  __forceinline__ void advance() {
    if (++stage_ < Tile::stages) return;
    stage_ = 0;
    parity_ ^= 1;
  }

  __forceinline__ void skip(u32 count) {
    parity_ ^= (stage_ + count) / Tile::stages % 2;
    stage_ = (stage_ + count) % Tile::stages;
  }

 private:
  static __forceinline__ u32 barrier(u32 index) { return staging() + Tile::staging_bytes + 8 * index; }

  u32 stage_ = 0;
  u32 parity_ = 0;
};

}  // namespace weft::wgmma
