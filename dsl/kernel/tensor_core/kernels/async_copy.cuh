#pragma once

#include "gather.cuh"

namespace weft::mma_sync {

/// A copy of 16 bytes by the guarded kernel. It uses cp.async if the source is contiguous and aligned, and otherwise
/// loads each element. Several are started before any is finished, so that their loads overlap.
template <class Element>
class ElementCopy {
 public:
  /// `count` elements exist, and the rest become zero.
  __forceinline__ void start(u32 to, u64 from, i64 stride, int count) {
    count = count < 0 ? 0 : count < per_chunk ? count : per_chunk;
    to_ = to;
    is_held_ = stride != 1 || from % 16 != 0;
    if (!is_held_) ptx::copy_async(to, from, count * static_cast<int>(sizeof(Element)));
#pragma unroll
    for (int i = 0; i < per_chunk; ++i) held_[i] = is_held_ && i < count ? element<Bits>(from, i * stride) : 0;
  }

  __forceinline__ void finish() {
    Vector<u32, 4> chunk{};
#pragma unroll
    for (int i = 0; i < per_chunk; ++i) chunk.at[i * sizeof(Element) / 4] |= held_[i] << i * sizeof(Element) % 4 * 8;
    if (is_held_) ptx::shared<Vector<u32, 4>>(to_) = chunk;
    is_held_ = false;
  }

 private:
  using Bits = Either<sizeof(Element) == 1, u8, Either<sizeof(Element) == 2, u16, u32>>;
  static constexpr int per_chunk = 16 / sizeof(Element);
  u32 held_[per_chunk] = {}, to_ = 0;
  bool is_held_ = false;
};

/// Copies an operand's tiles to shared memory with cp.async, one for each step along k. The whole block takes part.
template <class Tile, class Operand>
class Copier {
 public:
  /// `first` is the tiles' first index along m or n, and `extent` is the matrix's size on that axis. The first tile
  /// starts at `depth`.
  __forceinline__ Copier(const matrix::View* views, const int (&batch)[2], int first, int extent, int depth, int k)
      : views_(views) {
    const u32 thread = ptx::thread_index();
    const int row = by_patches ? thread / patch_chunks : 0, column = by_patches ? thread % patch_chunks * 16 / size : 0;
    const int along = first + (Operand::k_major ? row : column), deep = depth + (Operand::k_major ? column : row);
    extent_left_ = extent - along;
    depth_left_ = k - deep;
    to_ = Operand::offset(row, column * size);
    ptx::pin(extent_left_);
    ptx::pin(to_);
#pragma unroll
    for (int part = 0; part < Operand::parts; ++part) {
      const matrix::View& view = views[part];
      from_[part] = view.address + (batch_offset(view, batch) + along * view.row + deep * view.column) * size;
    }
  }

  /// Starts the next step's copy. What lies outside the matrix becomes zero.
  template <class Arguments>
  __forceinline__ void copy(const Arguments& /*args*/, u32 stage) {
    const u32 thread = ptx::thread_index();
    const int rows = Operand::k_major ? extent_left_ : depth_left_,
              columns = Operand::k_major ? depth_left_ : extent_left_;
#pragma unroll
    for (int part = 0; part < Operand::parts; ++part) {
      const matrix::View& view = views_[part];
      const i64 row_stride = Operand::k_major ? view.row : view.column;
      const i64 stride = !Tile::guarded ? 1 : Operand::k_major ? view.column : view.row;
      ElementCopy<typename Tile::Element> copies[4];
#pragma unroll
      for (int pass = 0; pass < passes; ++pass) {
        const int row = by_patches ? pass / across * patch_rows : (thread + pass * threads) / row_chunks;
        const int column =
            (by_patches ? pass % across * patch_chunks : (thread + pass * threads) % row_chunks) * 16 / size;
        const bool may_overhang = by_patches ? row + patch_rows > Operand::part_rows : pass + 1 == passes;
        if (may_overhang && row + (by_patches ? thread / patch_chunks : 0) >= Operand::part_rows) break;
        const u64 from = from_[part] + (row * row_stride + column * stride) * size;
        const u32 to = stage + to_ + Operand::offset_in_part(part, row, column * size);
        if constexpr (Tile::guarded) {
          copies[pass % 4].finish();
          copies[pass % 4].start(to, from, stride, row < rows ? columns - column : 0);
        } else {
          ptx::copy_async(to, from, row < (column < columns ? rows : 0) ? 16 : 0);
        }
      }
#pragma unroll
      for (auto& each : copies) each.finish();
      from_[part] += Tile::k * size * (Operand::k_major ? stride : row_stride);
    }
    depth_left_ -= Tile::k;
  }

 private:
  static constexpr int threads = 32 * Tile::warps_m * Tile::warps_n;
  static constexpr int size = Operand::element_bytes;
  static constexpr int row_chunks = Operand::part_row_bytes / 16;
  /// Where possible, each pass of the threads covers a rectangular patch that holds whole periods of the swizzle. A
  /// thread's 16-byte chunks are then a constant distance apart, so nearly all address arithmetic precedes the loop.
  static constexpr int patch_chunks = gcd(row_chunks, threads / 8), patch_rows = threads / patch_chunks;
  static constexpr bool by_patches = patch_chunks * 16 % Operand::panel_bytes == 0;
  static constexpr int across = row_chunks / patch_chunks;
  static constexpr int passes = by_patches ? round_up(Operand::part_rows, patch_rows) / patch_rows * across
                                           : round_up(Operand::part_rows * row_chunks, threads) / threads;

  const matrix::View* views_;
  u64 from_[Operand::parts];
  u32 to_;
  int extent_left_, depth_left_;
};

/// A Copier or a Gatherer, as the operand needs. `views` are its own.
template <class Tile, class Operand, class Address, class Arguments>
__forceinline__ auto make_loader(const Arguments& args, const matrix::View* views, const Corner& corner, int first,
                                 int extent, int depth) {
  const int k = static_cast<int>(args.problem.k);
  if constexpr (Address::load == Load::view) {
    return Copier<Tile, Operand>(views, Address::choose(args, corner).batch, first, extent, depth, k);
  } else {
    return Gatherer<typename Tile::Element, Operand, Address, 32 * Tile::warps_m * Tile::warps_n>(
        args, ptx::thread_index(), corner.batch, first, extent, depth, k);
  }
}

}  // namespace weft::mma_sync
