#pragma once

#include "matrix_arguments.h"
#include "ptx.cuh"

namespace weft {

/// A matrix in shared memory, cut into panels that lie one after another. Each has `Rows` rows of `PanelBytes` bytes.
/// The swizzle permutes a row's 16-byte chunks as TMA and wgmma do, so that reading 8 rows has no bank conflict.
template <int Rows, int PanelBytes, bool Swizzled>
struct Panels {
  static constexpr int rows = Rows;
  static constexpr int panel_bytes = PanelBytes;
  static constexpr bool swizzled = Swizzled;

  /// Where byte `byte` of row `row + fixed_rows` lies. A constant `fixed_rows` costs nothing at run time.
  static __forceinline__ u32 offset(u32 row, u32 byte, u32 fixed_rows = 0) {
    row += fixed_rows % 8;
    const u32 exchange = Swizzled ? row * PanelBytes / 128 % (PanelBytes / 16) * 16 : 0;
    return (byte / PanelBytes * Rows + row + fixed_rows / 8 * 8) * PanelBytes + (byte % PanelBytes ^ exchange);
  }
};

/// An operand's tile: `Parts` matrices, one for each fused product, of `Extent` along m or n by `Depth` along k. It
/// keeps the order that it has in global memory, so its rows run along k if it is `KMajor`.
template <class Element, int Extent, int Parts, int Depth, bool KMajor, int PanelBytes, bool Swizzled>
struct OperandTile : Panels<KMajor ? Extent * Parts : Depth, PanelBytes, Swizzled> {
  static constexpr int element_bytes = sizeof(Element);
  static constexpr int parts = Parts;
  static constexpr bool k_major = KMajor;
  static constexpr int part_rows = KMajor ? Extent : Depth;
  static constexpr int part_row_bytes = (KMajor ? Depth : Extent) * element_bytes;
  static constexpr int bytes = Extent * Parts * Depth * element_bytes;
  static constexpr int stage_bytes = round_up(bytes, 1024);

  /// The parts lie one after another along m or n.
  static __forceinline__ u32 offset_in_part(int part, u32 row, u32 byte) {
    return KMajor ? OperandTile::offset(row, byte, part * Extent)
                  : OperandTile::offset(row, byte + part * part_row_bytes);
  }
};

/// Cycles through the addresses of the tiles in a circular buffer.
template <int Stages, int StageBytes>
struct StageCycle {
  u32 first, offset = 0;

  __forceinline__ u32 next() {
    const u32 tile = first + offset;
    offset = offset + StageBytes == Stages * StageBytes ? 0 : offset + StageBytes;
    return tile;
  }
};

/// The coordinates of the first element of a tile or subtile.
struct Corner {
  int row, column;
  int batch[2];

  __forceinline__ Corner moved(int rows, int columns) const {
    return {row + rows, column + columns, {batch[0], batch[1]}};
  }
};

__forceinline__ i64 batch_offset(const matrix::View& view, const int (&batch)[2]) {
  return batch[0] * view.batch[0] + batch[1] * view.batch[1];
}

__forceinline__ int at_most(int value, i64 limit) {
  return value < static_cast<int>(limit) ? value : static_cast<int>(limit);
}

__forceinline__ int ceil_div(i64 value, int divisor) { return (static_cast<u32>(value) + divisor - 1) / divisor; }

/// The rasterisation order of `M` by `N` tiles: column by column within a group of `Group` rows of tiles. Tiles that
/// run at the same time then share both operands in the L2 cache. Alternate groups run backwards, to reuse what is
/// cached. With `JoinsBatch` a group runs on through the first batch, whose neighbours may have the same b.
template <int M, int N, int Group, bool JoinsBatch = false>
class TileOrder {
 public:
  explicit __forceinline__ TileOrder(const matrix::Problem& problem)
      : batch_rows_(ceil_div(problem.m, M)),
        rows_(batch_rows_ * (JoinsBatch ? static_cast<u32>(problem.batch[0]) : 1)),
        columns_(ceil_div(problem.n, N)),
        inner_batches_(JoinsBatch ? 1 : static_cast<u32>(problem.batch[0])),
        count_(rows_ * columns_ * inner_batches_ * static_cast<u32>(problem.batch[1])) {}

  __forceinline__ u32 count() const { return count_; }

  __forceinline__ Corner operator[](u32 index) const {
    Corner corner{};
    if (index >= rows_ * columns_) {
      const u32 batch = index / (rows_ * columns_);
      index -= batch * rows_ * columns_;
      corner.batch[0] = static_cast<int>(batch % inner_batches_);
      corner.batch[1] = static_cast<int>(batch / inner_batches_);
    }
    const u32 group = index / columns_ / Group;
    const u32 first_row = group * Group;
    const u32 height = rows_ - first_row < Group ? rows_ - first_row : Group;
    const u32 inside = index - first_row * columns_;
    const u32 column = inside / height;
    const u32 row = first_row + inside - column * height;
    if constexpr (JoinsBatch) corner.batch[0] = static_cast<int>(row / batch_rows_);
    corner.row = static_cast<int>((JoinsBatch ? row % batch_rows_ : row) * M);
    corner.column = static_cast<int>((group % 2 == 0 ? column : columns_ - 1 - column) * N);
    return corner;
  }

 private:
  u32 batch_rows_, rows_, columns_, inner_batches_, count_;
};

}  // namespace weft
