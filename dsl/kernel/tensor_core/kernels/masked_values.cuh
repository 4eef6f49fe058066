#pragma once

#include "softmax.cuh"

namespace weft::attention {

/// Loads element `d` of the row of k or v that belongs to a cell's key and head.
template <class Element, class Address, class Arguments>
__forceinline__ float of_key(const Arguments& args, const matrix::View& view, const Cell& cell, int d) {
  const matrix::Heads heads = heads_of(args);
  const int head = static_cast<int>(static_cast<u32>(cell.batch[0] + heads.phase) / static_cast<u32>(heads.group));
  const int batch[2] = {head, cell.batch[1]};
  if constexpr (Address::load == Load::view) {
    return widen(element<Element>(view.address, batch_offset(view, batch) + cell.key * view.column + d * view.row));
  } else {
    return widen(element<Element>(
        Address::locate(args, Address::line(args, d, batch), Address::step(args, cell.key, batch)).address, 0));
  }
}

/// A partly masked tile multiplies its masked values by 0, so a NaN or an infinity among them reaches the accumulators.
/// That is rare, and the main loop ignores it. Here a warp whose accumulators are not finite recomputes them, one
/// visible key at a time. The whole warp must call this.
template <class Tile, class Addresses, class Score, class Arguments, int Accumulators>
__forceinline__ void drop_masked_values(const Arguments& args, float (&acc)[Accumulators],
                                        const OnlineSoftmax<Score>& softmax, const Cell (&own)[2], int column) {
  using Element = typename Tile::Element;
  if constexpr (!Score::masked) return;
  // A value that is not finite spoils its column in every row, so it is enough to test one of the lane's two rows.
  float probes[2] = {0, 0};
#pragma unroll
  for (int i = 0; i < Accumulators / 2; ++i) probes[i % 2] = fmaf(acc[i / 2 * 4 + i % 2], 0.0F, probes[i % 2]);
  if (__builtin_expect(!ptx::any(probes[0] != probes[1]), 1)) return;

#pragma unroll
  for (int i = 0; i < Accumulators; ++i) acc[i] = 0;
  const matrix::View& queries = args.views[0];
  const int first_column = column + ptx::thread_index() % 4 * 2;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float shift = softmax.base[half] == -infinity() ? 0 : softmax.base[half];
    Cell cell = own[half];
#pragma unroll 1
    for (cell.key = 0; cell.key < static_cast<int>(args.problem.k); ++cell.key) {
      if (!Score::visible(args, cell)) continue;
      float dot = 0;
#pragma unroll 1
      for (int d = 0; d < static_cast<int>(heads_of(args).size); ++d) {
        const i64 place = batch_offset(queries, cell.batch) + cell.row * queries.row + d * queries.column;
        dot = fmaf(widen(element<Element>(queries.address, place)),
                   of_key<Element, typename Addresses::A>(args, args.views[1], cell, d), dot);
      }
      const float weight = ptx::fast_exp2((Score::value(args, cell, dot) - shift) * (Score::factor(args) * log2_e));
      // Rotating the accumulators avoids a variable index. Unrolling instead would cost the whole kernel registers.
      const auto accumulator = [&](int i) -> float& { return acc[i / 2 * 4 + half * 2 + i % 2]; };
#pragma unroll 1
      for (int i = 0; i < Accumulators / 2; ++i) {
        const int d = at_most(first_column + i / 2 * 8 + i % 2, args.problem.n - 1);
        const float next =
            fmaf(weight, of_key<Element, typename Addresses::B>(args, args.views[2], cell, d), accumulator(0));
#pragma unroll
        for (int j = 0; j < Accumulators / 2; ++j)
          accumulator(j) = j + 1 < Accumulators / 2 ? accumulator(j + 1) : next;
      }
    }
  }
  ptx::sync_warp();
}

}  // namespace weft::attention
