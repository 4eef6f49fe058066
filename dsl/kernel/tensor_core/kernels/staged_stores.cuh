#pragma once

#include "epilogue.cuh"

// A lane's results are scattered over the rows of a subtile. Staging them in shared memory turns them into stores of
// whole cache lines, which is about 1.5 times as fast for a small k. Each warp has its own slots, so none waits for
// another.
namespace weft {

/// The layout of one staging slot in shared memory, which holds a subtile of each output.
template <class Tile, class Epilogue>
struct Staging {
  static constexpr int blocks = Tile::store_columns / 8;

  static constexpr int start_of(int output) {
    return output == 0 ? 0 : start_of(output - 1) + 16 * Tile::store_columns * Epilogue::output_bytes(output - 1);
  }
  static constexpr int slot_bytes = start_of(Epilogue::outputs);

  template <int Output>
  static constexpr int row_bytes = Tile::store_columns * Epilogue::output_bytes(Output);
  template <int Output>
  using Layout = Panels<16, (row_bytes<Output> < 128 ? row_bytes<Output> : 128), true>;

  template <bool HasStmatrix, int Output = 0>
  static __forceinline__ void write(u32 slot, const Subtile<Epilogue, blocks>& subtile) {
    constexpr int start = start_of(Output), size = Epilogue::output_bytes(Output);
    const u32 lane = ptx::thread_index() % 32;
    if constexpr (size == 2 && HasStmatrix) {
#pragma unroll
      for (int block = 0; block < blocks; block += 2) {
        ptx::store_matrices(slot + start + Layout<Output>::offset(lane % 16, (block + lane / 16) * 16),
                            {subtile[block][0][Output].word[0], subtile[block][1][Output].word[0],
                             subtile[block + 1][0][Output].word[0], subtile[block + 1][1][Output].word[0]});
      }
    } else {
#pragma unroll
      for (int i = 0; i < 2 * blocks; ++i) {
        const Packed& pair = subtile[i / 2][i % 2][Output];
        const u32 address =
            slot + start + Layout<Output>::offset(lane / 4, (i / 2 * 8 + lane % 4 * 2) * size, i % 2 * 8);
        if constexpr (size == 2) ptx::shared<u32>(address) = pair.word[0];
        if constexpr (size == 4) ptx::shared<u64>(address) = pair.word[0] | static_cast<u64>(pair.word[1]) << 32;
      }
    }
    if constexpr (Output + 1 < Epilogue::outputs) write<HasStmatrix, Output + 1>(slot, subtile);
  }
};

/// Stages a subtile, then has each lane read back 16 contiguous bytes at a time and store them to global memory.
/// Rows that are not aligned are stored an element at a time, with the lanes side by side.
template <class Tile, class Epilogue>
class LineStore {
  using Slot = Staging<Tile, Epilogue>;

 public:
  static constexpr int blocks = Slot::blocks;

  __forceinline__ LineStore(u32 slots, int warp) : slot_(slots + warp * Slot::slot_bytes) {}

  template <class Arguments>
  __forceinline__ void put(const Arguments& args, const Corner& corner, const Subtile<Epilogue, blocks>& subtile) {
    ptx::sync_warp();
    Slot::template write<false>(slot_, subtile);
    ptx::sync_warp();
    send(args, corner);
  }

  __forceinline__ void finish() {}

 private:
  template <int Output, class Bits>
  __forceinline__ void send_elements(const matrix::Problem& problem, const matrix::View& view,
                                     const Corner& corner) const {
    constexpr int row_lanes = Tile::store_columns < 32 ? Tile::store_columns : 32;
    const u32 lane = ptx::thread_index() % 32, row = lane / row_lanes, column = lane % row_lanes;
    const int rows = static_cast<int>(problem.m) - corner.row - row;
    const int columns = view.address != 0 ? static_cast<int>(problem.n) - corner.column - column : 0;
    u64 to = view.address +
             (batch_offset(view, corner.batch) + (corner.row + row) * view.row + corner.column + column) * sizeof(Bits);
#pragma unroll
    for (int down = 0; down < 16; down += 32 / row_lanes, to += 32 / row_lanes * sizeof(Bits) * view.row) {
#pragma unroll
      for (int along = 0; along < Tile::store_columns; along += row_lanes) {
        const Bits bits =
            ptx::shared<Bits>(slot_ + Slot::start_of(Output) +
                              Slot::template Layout<Output>::offset(row, (column + along) * sizeof(Bits), down));
        if (down < rows && along < columns) *ptx::global<Bits>(to + along * sizeof(Bits)) = bits;
      }
    }
  }

  template <int Output = 0, class Arguments>
  __forceinline__ void send(const Arguments& args, const Corner& corner) const {
    constexpr int size = Epilogue::output_bytes(Output);
    const matrix::View& view = args.views[1 + Tile::products + Output];
    if (!Tile::ragged ||
        (view.address | (view.row | view.batch[0] | view.batch[1] | args.problem.n) * size) % 16 == 0) {
      send_chunks<Output>(args, view, corner);
    } else if constexpr (size == 2) {
      send_elements<Output, u16>(args.problem, view, corner);
    } else {
      send_elements<Output, u32>(args.problem, view, corner);
    }
    if constexpr (Output + 1 < Epilogue::outputs) send<Output + 1>(args, corner);
  }

  template <int Output, class Arguments>
  __forceinline__ void send_chunks(const Arguments& args, const matrix::View& view, const Corner& corner) const {
    constexpr int start = Slot::start_of(Output), size = Epilogue::output_bytes(Output);
    constexpr int row_lanes = Slot::template row_bytes<Output> / 16;
    const u32 lane = ptx::thread_index() % 32, byte = lane % row_lanes * 16;
    const int row = corner.row + lane / row_lanes, column = corner.column + byte / size;
    const bool wanted = column < static_cast<int>(args.problem.n) && view.address != 0;
    const int rows = wanted ? static_cast<int>(args.problem.m) - row : 0;
    u64 to = view.address + (batch_offset(view, corner.batch) + row * view.row + column) * size;
#pragma unroll
    for (int down = 0; down < 16; down += 32 / row_lanes, to += 32 / row_lanes * size * view.row) {
      const u32 from = slot_ + start + Slot::template Layout<Output>::offset(lane / row_lanes, byte, down);
      const auto chunk = ptx::shared<Vector<u32, 4>>(from);
      if (down < rows) *ptx::global<Vector<u32, 4>>(to) = chunk;
    }
  }

  u32 slot_;
};

/// Stages a subtile for a TMA store, which clips it at the edges. Meanwhile the warp fills the next slot of its ring.
template <class Tile, class Epilogue, class Maps>
class TmaStore {
  using Slot = Staging<Tile, Epilogue>;

 public:
  static constexpr int blocks = Slot::blocks;

  __forceinline__ TmaStore(const Maps& maps, u32 rings, int warp)
      : maps_(maps), ring_(rings + warp * Tile::store_slots * Slot::slot_bytes) {}

  template <class Arguments>
  __forceinline__ void put(const Arguments& args, const Corner& corner, const Subtile<Epilogue, blocks>& subtile) {
    const u32 slot = ring_ + next_ * Slot::slot_bytes;
    next_ = next_ + 1 == Tile::store_slots ? 0 : next_ + 1;
    ptx::wait_for_tma_stores<Tile::store_slots - 1>();
    ptx::sync_warp();
    Slot::template write<true>(slot, subtile);
    ptx::publish_shared();
    ptx::sync_warp();
    if (ptx::elect()) {
      send(args, corner, slot);
      ptx::commit_tma_stores();
    }
  }

  /// Shared memory must outlive the stores that read it.
  __forceinline__ void finish() { ptx::wait_for_tma_stores<0>(); }

 private:
  template <int Output = 0, class Arguments>
  __forceinline__ void send(const Arguments& args, const Corner& corner, u32 slot) const {
    constexpr int start = Slot::start_of(Output), size = Epilogue::output_bytes(Output);
    constexpr int view = 1 + Tile::products + Output;
    if (Epilogue::outputs == 1 || args.views[view].address != 0) {
#pragma unroll
      for (int byte = 0; byte < Slot::template row_bytes<Output>; byte += Slot::template Layout<Output>::panel_bytes) {
        ptx::tma_store(&maps_.of[view], {corner.column + byte / size, corner.row, corner.batch[0], corner.batch[1]},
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
