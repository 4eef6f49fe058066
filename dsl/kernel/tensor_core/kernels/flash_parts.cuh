#pragma once

#include "softmax.cuh"

/// Merges the parts into which attention's keys were divided, each of which has a softmax of its own. The warps of a
/// block meet in shared memory, and so do the blocks of a cluster. Where a cluster is too few, the parts go through
/// scratch memory, and a second launch merges them.
///
/// A lone warp runs an instruction in about four cycles, so with few queries that merging and the epilogue take longer
/// than the keys do. The warps that divided the keys therefore go on to divide the columns.
namespace weft::attention {

using Four = Vector<float, 4>;

/// A tile as one warp sees it after that.
template <class Tile>
struct Slice : Tile {
  static constexpr int count =
      Tile::m <= matrix::most_sliced_rows && Tile::warps_k % 2 == 0 ? gcd(Tile::warps_k, 4) : 1;
  static constexpr int n = Tile::n / count;
};

/// A lane's state for a strip travels as Fours: two for the softmax, and then the accumulators.
constexpr int fours_for(int columns) { return 2 + columns / 8; }

/// A lane's state for a strip of 16 rows.
template <int Columns, class Score>
struct Strip {
  OnlineSoftmax<Score> softmax;
  float acc[Columns / 2] = {};

  static constexpr int fours = fours_for(Columns);

  __forceinline__ Four four(int i) const {
    if (i == 0) return {{softmax.base[0], softmax.base[1], softmax.peak[0], softmax.peak[1]}};
    if (i == 1) return {{softmax.total[0], softmax.total[1], 0, 0}};
    return {{acc[4 * i - 8], acc[4 * i - 7], acc[4 * i - 6], acc[4 * i - 5]}};
  }

  /// Takes in the first `count` of some parts. `get(part, i)` gives one of a part's Fours.
  template <int Parts, class Get>
  __forceinline__ void merge(int count, float factor, const Get& get) {
    Four others[Parts][fours];
#pragma unroll
    for (int i = 0; i < Parts * fours; ++i)
      others[i / fours][i % fours] = i / fours < count ? get(i / fours, i % fours) : Strip().four(i % fours);
    const float rate = factor * log2_e;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float base = softmax.base[half];
#pragma unroll
      for (const auto& other : others) base = fmaxf(base, other[0].at[half]);
      const float own = softmax.rebase(half, base, rate);
      softmax.total[half] *= own;
#pragma unroll
      for (int i = 0; i < Columns / 4; ++i) acc[i / 2 * 4 + half * 2 + i % 2] *= own;
#pragma unroll
      for (const auto& other : others) {
        const float level = other[0].at[half], scale = level == base ? 1 : ptx::fast_exp2((level - base) * rate);
        softmax.peak[half] = fmaxf(softmax.peak[half], other[0].at[2 + half]);
        softmax.total[half] += other[1].at[half] * scale;
#pragma unroll
        for (int i = 0; i < Columns / 4; ++i)
          acc[i / 2 * 4 + half * 2 + i % 2] += other[2 + i / 2].at[half * 2 + i % 2] * scale;
      }
    }
  }

  /// How many parts to load at once.
  static constexpr int batch = fours > 12 ? 1 : 24 / fours;

  /// Takes in any number of parts.
  template <class Get>
  __forceinline__ void merge_all(int count, float factor, const Get& get) {
#pragma unroll 1
    for (int first = 0; first < count; first += batch)
      merge<batch>(count - first, factor, [&](int part, int i) { return get(first + part, i); });
  }
};

/// Where a lane's Fours lie, in shared or in scratch memory, among the parts of `Strips` strips of this many columns.
template <class Tile, int Strips, int Columns>
struct PartLayout {
  static constexpr int threads = 32 * Tile::warps_m, fours = fours_for(Columns);

  template <class Index>
  static __forceinline__ Index offset(Index part, int strip, int four) {
    return (((part * Strips + strip) * fours + four) * threads + ptx::thread_index() % threads) * sizeof(Four);
  }

  /// The same for a Four of one slice.
  template <class Index>
  static __forceinline__ Index offset(Index part, int strip, int four, int slice) {
    return offset(part, strip, four < 2 ? four : four + slice * (Slice<Tile>::n / 8));
  }
};

template <class Tile>
__forceinline__ int key_part() {
  return ptx::thread_index() / (32 * Tile::warps_m);
}

/// Merges the strips of a block's warps. Each of the first `Slices` gets one slice. Every thread must call this.
template <class Tile, int Slices = Slice<Tile>::count, int Columns, class Score, int Strips>
__forceinline__ void merge_warps(const Strip<Columns, Score> (&strips)[Strips], float factor,
                                 Strip<Columns / Slices, Score> (&slices)[Strips]) {
  using Layout = PartLayout<Tile, Strips, Columns>;
  constexpr int kept = Slices == 1 ? 1 : 0;  // A warp that takes every column keeps its own part in registers.
  const int own = key_part<Tile>();
  if constexpr (Tile::warps_k > 1) ptx::sync_block();
#pragma unroll
  for (int i = 0; Tile::warps_k > 1 && i < Strips * Layout::fours; ++i) {
    if (own >= kept) {
      ptx::shared<Four>(ptx::shared_base() + Layout::offset(own - kept, i / Layout::fours, i % Layout::fours)) =
          strips[i / Layout::fours].four(i % Layout::fours);
    }
  }
  if constexpr (Tile::warps_k > 1) ptx::sync_block();
#pragma unroll
  for (int strip = 0; strip < Strips; ++strip) {
    if constexpr (Slices == 1) slices[strip] = strips[strip];
    const auto get = [&](int part, int i) {
      return ptx::shared<Four>(ptx::shared_base() + Layout::offset(part, strip, i, Slices == 1 ? 0 : own));
    };
    constexpr int parts = Tile::warps_k - kept;
    if constexpr (parts > Strip<Columns / Slices, Score>::batch) {
      if (own < Slices) slices[strip].merge_all(parts, factor, get);
    } else if constexpr (parts > 0) {
      if (own < Slices) slices[strip].template merge<parts>(parts, factor, get);
    }
  }
}

/// Calls `put(strip, i, four)` for what a warp adds to a whole part. The first also gives the softmax.
template <class Tile, class Score, int Strips, class Put>
__forceinline__ void send_slices(const Strip<Slice<Tile>::n, Score> (&slices)[Strips], const Put& put) {
  constexpr int fours = Strip<Slice<Tile>::n, Score>::fours;
#pragma unroll
  for (int i = 0; i < Strips * fours; ++i) {
    if (i % fours >= 2 || key_part<Tile>() == 0) put(i / fours, i % fours, slices[i / fours].four(i % fours));
  }
}

/// Merges the slices of a cluster's blocks into those of its first. Every thread must call this.
template <class Tile, class Score, int Strips>
__forceinline__ void merge_blocks(int part, int parts, float factor, Strip<Slice<Tile>::n, Score> (&slices)[Strips]) {
  const int slice = key_part<Tile>();
  const auto place = [&](int from, int strip, int i) {
    return ptx::shared_base() + PartLayout<Tile, Strips, Tile::n>::offset(from, strip, i, slice);
  };
  ptx::sync_cluster();
  if (slice < Slice<Tile>::count && part > 0) {
    send_slices<Tile>(slices, [&](int strip, int i, const Four& four) {
      ptx::store_in_block(place(part - 1, strip, i), 0, four.at);
    });
  }
  ptx::sync_cluster();
  if (slice >= Slice<Tile>::count || part > 0) return;
#pragma unroll
  for (int strip = 0; strip < Strips; ++strip)
    slices[strip].merge_all(parts - 1, factor,
                            [&](int from, int i) { return ptx::shared<Four>(place(from, strip, i)); });
}

template <class Tile, int Strips>
__forceinline__ Four& in_scratch(const matrix::Problem& problem, u64 part, int strip, int four, int slice) {
  return *ptx::global<Four>(problem.scratch + PartLayout<Tile, Strips, Tile::n>::offset(part, strip, four, slice));
}

template <class Tile, class Score, int Strips>
__forceinline__ void leave_in_scratch(const matrix::Problem& problem,
                                      const Strip<Slice<Tile>::n, Score> (&slices)[Strips]) {
  send_slices<Tile>(slices, [&](int strip, int i, const Four& four) {
    in_scratch<Tile, Strips>(problem, ptx::block_index(), strip, i, key_part<Tile>()) = four;
  });
}

/// Merges one slice of all that a tile's parts have left there, into the first warps. Every thread must call this.
template <class Tile, class Score, int Strips>
__forceinline__ void merge_from_scratch(const matrix::Problem& problem, u64 tile, int slice, float factor,
                                        Strip<Slice<Tile>::n, Score> (&slices)[Strips]) {
  const int parts = -static_cast<int>(problem.parts), first = key_part<Tile>();
  Strip<Slice<Tile>::n, Score> own[Strips];
#pragma unroll
  for (int strip = 0; strip < Strips; ++strip) {
    own[strip].merge_all((parts - first + Tile::warps_k - 1) / Tile::warps_k, factor, [&](int part, int i) {
      return in_scratch<Tile, Strips>(problem, tile * parts + first + part * Tile::warps_k, strip, i, slice);
    });
  }
  merge_warps<Tile, 1>(own, factor, slices);
}

}  // namespace weft::attention
