#pragma once

#include "epilogue.cuh"
#include "gather.cuh"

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
  /// Whether a row's four lanes have the same one, and there are registers for several.
  static constexpr bool is_tiny = is_shared && count * Tile::products <= 2;

  Promotion() = default;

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

  /// The one that another of this row's four lanes has, which must be for the same columns.
  __forceinline__ Promotion of_lane(int place) const {
    const auto of = [&](float own) {
      return bits_as<float>(ptx::shuffle(bits_as<u32>(own), ptx::thread_index() % 32 / 4 * 4 + place));
    };
    Promotion other;
#pragma unroll
    for (int i = 0; i < 2 * Tile::products; ++i) other.rows_[i % 2][i / 2] = of(rows_[i % 2][i / 2]);
#pragma unroll
    for (int i = 0; i < count * Tile::products; ++i)
      other.columns_[i % count][i / count] = of(columns_[i % count][i / count]);
    return other;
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

/// Loads the Promotions of a warp's strips, which are 64 rows apart, ahead of their use.
///
/// ptxas spreads the arithmetic of their addresses among the wgmmas, which then issue late. So where it can, each of a
/// row's four lanes loads the scales of another step, four steps ahead, and only one step in four loads anything.
template <class Tile, class Scales, int Columns, int Strips>
class ScaleQueue {
  using Scaling = Promotion<Tile, Scales, Columns>;
  static constexpr bool by_fours = !same_type<Scales, NoScales> && Scaling::is_tiny && Tile::k == Tile::period;

 public:
  /// The first step starts at `depth`.
  template <class Arguments>
  __forceinline__ ScaleQueue(const Arguments& args, const Corner& corner, int depth) : depth_(depth) {
    load(args, corner, 0);
  }

  template <class Arguments>
  __forceinline__ void begin_step(const Arguments& args, const Corner& corner, int step) {
    if (!by_fours || step % 4 != 0) return;
#pragma unroll
    for (int strip = 0; strip < kept; ++strip) current_[strip] = next_[strip];
    load(args, corner, step + 4);
  }

  /// Calls `add` with the Promotion of a step's `i`th partial sums, which go by strip and then by period.
  template <class Arguments, class Add>
  __forceinline__ void use(const Arguments& args, const Corner& corner, int step, int i, const Add& add) {
    if constexpr (by_fours) return add(current_[i].of_lane(step % 4));
    const auto load_next = [&] {
      next_[0] = {args, corner.moved((i + 1) % Strips * 64, 0),
                  depth_ + step * Tile::k + (i + 1) / Strips * Tile::period};
    };
    const Scaling own = next_[0];
    if constexpr (Scaling::is_small) load_next();
    add(own);
    if constexpr (!Scaling::is_small) load_next();
  }

 private:
  static constexpr int kept = by_fours ? Strips : 1;

  template <class Arguments>
  __forceinline__ void load(const Arguments& args, const Corner& corner, int step) {
    const int depth = depth_ + (step + (by_fours ? ptx::thread_index() % 4 : 0)) * Tile::k;
#pragma unroll
    for (int strip = 0; strip < kept; ++strip) next_[strip] = {args, corner.moved(strip * 64, 0), depth};
  }

  int depth_;
  Scaling current_[kept], next_[kept];
};

}  // namespace weft
