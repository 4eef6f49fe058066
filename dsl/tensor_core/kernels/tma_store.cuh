#pragma once

#include "epilogue.cuh"

namespace weft {

/// Stores through shared memory and TMA, which writes whole lines, clips at the edges and lets the warp go on. Each
/// warp has a ring of slots to itself, so that warps never wait for one another.
template <class Tile, class Epilogue, class Maps>
class TmaStore {
 public:
  static constexpr int blocks = Tile::store_columns / 8;

  __forceinline__ TmaStore(const Maps& maps, u32 rings, int warp)
      : maps_(maps), ring_(rings + warp * Tile::store_slots * slot_bytes) {}

  template <class Arguments>
  __forceinline__ void put(const Arguments& args, const Corner& corner, const Piece<Epilogue, blocks>& piece) {
    const u32 slot = ring_ + next_ * slot_bytes;
    next_ = next_ + 1 == Tile::store_slots ? 0 : next_ + 1;
    ptx::wait_for_boxes<Tile::store_slots - 1>();
    ptx::sync_warp();
    stage(slot, piece);
    ptx::publish_shared();
    ptx::sync_warp();
    if (ptx::elect()) {
      send(args, corner, slot);
      ptx::commit_boxes();
    }
  }

  /// Shared memory must outlive the stores that read it.
  __forceinline__ void finish() { ptx::wait_for_boxes<0>(); }

 private:
  static constexpr int start_of(int output) {
    return output == 0 ? 0 : start_of(output - 1) + 16 * Tile::store_columns * Epilogue::output_bytes(output - 1);
  }
  static constexpr int slot_bytes = start_of(Epilogue::outputs);

  template <int Output>
  static constexpr int row_bytes = Tile::store_columns * Epilogue::output_bytes(Output);
  template <int Output>
  using Layout = Panels<16, (row_bytes<Output> < 128 ? row_bytes<Output> : 128), true>;

  template <int Output = 0>
  static __forceinline__ void stage(u32 slot, const Piece<Epilogue, blocks>& piece) {
    constexpr int start = start_of(Output);
    const u32 lane = ptx::thread_index() % 32;
    if constexpr (Epilogue::output_bytes(Output) == 2) {
#pragma unroll
      for (int block = 0; block < blocks; block += 2) {
        ptx::store_matrices(slot + start + Layout<Output>::offset(lane % 16, (block + lane / 16) * 16),
                            {piece[block][0][Output].word[0], piece[block][1][Output].word[0],
                             piece[block + 1][0][Output].word[0], piece[block + 1][1][Output].word[0]});
      }
    } else {
#pragma unroll
      for (int i = 0; i < 2 * blocks; ++i) {
        const Packed& pair = piece[i / 2][i % 2][Output];
        const u32 offset = Layout<Output>::offset(lane / 4, i / 2 * 32 + lane % 4 * 8, i % 2 * 8);
        ptx::shared<u64>(slot + start + offset) = pair.word[0] | u64{pair.word[1]} << 32;
      }
    }
    if constexpr (Output + 1 < Epilogue::outputs) stage<Output + 1>(slot, piece);
  }

  template <int Output = 0, class Arguments>
  __forceinline__ void send(const Arguments& args, const Corner& corner, u32 slot) const {
    constexpr int start = start_of(Output);
    constexpr int view = 1 + Tile::products + Output;
    constexpr int element_bytes = Epilogue::output_bytes(Output);
    if (Epilogue::outputs == 1 || args.views[view].address != 0) {
#pragma unroll
      for (int byte = 0; byte < row_bytes<Output>; byte += Layout<Output>::panel_bytes) {
        ptx::store_box(&maps_.of[view],
                       {corner.column + byte / element_bytes, corner.row, corner.batch[0], corner.batch[1]},
                       slot + start + 16 * byte);
      }
    }
    if constexpr (Output + 1 < Epilogue::outputs) send<Output + 1>(args, corner, slot);
  }

  const Maps& maps_;
  u32 ring_;
  int next_ = 0;
};

}  // namespace weft
