#pragma once

#include "epilogue.cuh"

namespace weft {

/// Two-level accumulation. Tensor cores sum `Tile::period` values of k, and ordinary arithmetic then scales those
/// partial sums and adds them in f32. One of these serves a strip of 16 rows by `Columns` for one period. It loads its
/// scales when it is made, so make it before the wait for the partial sums.
template <class Tile, class Scales, int Columns>
class Promotion {
  /// The columns that have one scale. Only the guarded kernel may start inside such a block.
  static constexpr int span = Tile::guarded ? 1 : gcd(Scales::column_block, Columns);
  static constexpr bool is_shared = span % 8 == 0;
  static constexpr int count = is_shared ? Columns / span : Columns / 4;

 public:
  /// Whether there are registers for a second one.
  static constexpr bool is_small = count <= 4;

  template <class Arguments>
  __forceinline__ Promotion(const Arguments& args, const Corner& corner, int depth) {
    const int lane = ptx::thread_index() % 32;
    depth = at_most(depth, args.problem.k - 1);
#pragma unroll
    for (int half = 0; half < 2; ++half)
      Scales::of_row(args, at_most(corner.row + half * 8 + lane / 4, args.problem.m - 1), depth, corner.batch,
                     rows_[half]);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int column = corner.column + (is_shared ? i * span : i / 2 * 8 + lane % 4 * 2 + i % 2);
      Scales::of_column(args, at_most(column, args.problem.n - 1), depth, corner.batch, columns_[i]);
    }
  }

  template <int Accumulators>
  __forceinline__ void add(float (&acc)[Accumulators], const typename Tile::Sum (&partial)[Accumulators]) const {
#pragma unroll
    for (int i = 0; i < Accumulators; ++i) {
      const int product = i / (Columns / 2), block = i % (Columns / 2) / 4;
      const float scale =
          rows_[i / 2 % 2][product] * columns_[is_shared ? block * 8 / span : block * 2 + i % 2][product];
      acc[i] += static_cast<float>(partial[i]) * scale;
    }
  }

 private:
  float rows_[2][Tile::products], columns_[count][Tile::products];
};

}  // namespace weft
