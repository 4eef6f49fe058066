#pragma once

#include "epilogue.cuh"
#include "gather.cuh"

/// Code shared by the attention kernels. Scores lie in a warp's accumulators (see epilogue.cuh), with keys as the
/// columns. So a lane has two rows of each strip, and shares each row with three neighbouring lanes.
namespace weft::attention {

/// The coordinates of a score, relative to the start of the problem.
struct Cell {
  int row, key;
  int batch[2];
};

constexpr float log2_e = 1.44269504F;

template <class Arguments>
__forceinline__ matrix::Heads heads_of(const Arguments& args) {
  return {args.scalars[0], args.scalars[1], args.scalars[2]};
}

/// A range of rows, as its inclusive corners.
struct Rows {
  Cell low, high;
};

/// Rows by keys, as the `Score`'s tests of visibility take them. It includes the least and the greatest of
/// each integer that the mask reads by row, and then of each that it reads by key.
template <class Score>
struct Box : Rows {
  static constexpr int reads = Score::row_reads + Score::key_reads;
  int least[reads > 0 ? reads : 1], most[reads > 0 ? reads : 1];

  /// There are at most `Count` rows. The whole warp must call this.
  template <int Count, class Arguments>
  __forceinline__ Box(const Arguments& args, const Rows& rows, Constant<Count> /*count*/) : Rows(rows) {
    if constexpr (Score::row_reads > 0) span<0, Score::row_reads, Count, &Cell::row>(args);
  }

  /// These rows by the `Keys` keys that start at `key`, clipped to the problem. Nothing is read by key.
  template <int Keys>
  __forceinline__ Box over_keys(const matrix::Problem& problem, int key) const {
    Box box = *this;
    box.low.key = key;
    box.high.key = at_most(key + Keys, problem.k) - 1;
    return box;
  }

  /// The same with those reads. If there are any, the whole warp must call this with the same key.
  template <int Keys, class Arguments>
  __forceinline__ Box by_keys(const Arguments& args, int key) const {
    Box box = over_keys<Keys>(args.problem, key);
    if constexpr (Score::key_reads > 0) box.template span<Score::row_reads, Score::key_reads, Keys, &Cell::key>(args);
    return box;
  }

  template <int First, int Reads, int Count, int Cell::* Along, class Arguments>
  __forceinline__ void span(const Arguments& args) {
    repeat<Reads>([&](auto index) {
      constexpr int read = First + decltype(index)::value;
      int lowest = 0x7fffffff, highest = -lowest - 1;
#pragma unroll
      for (int i = 0; i < Count; i += 32) {
        Cell at = low;
        at.*Along = at_most(low.*Along + i + ptx::thread_index() % 32, high.*Along);
        const int value = Score::read(args, at, Constant<read>());
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
      }
      least[read] = ptx::warp_min(lowest);
      most[read] = ~ptx::warp_min(~highest);
    });
  }
};

struct KeyTileRange {
  int first, count;
};

/// The range from the first to the last tile of keys that these rows may see. The whole warp must call this.
template <int Queries, int Keys, class Score, class Arguments>
__forceinline__ KeyTileRange visible_steps(const Arguments& args, const Rows& rows) {
  const int steps = ceil_div(args.problem.k, Keys);
  if constexpr (!Score::masked) return {0, steps};
  int first = steps, last = -1;
  const Box<Score> box(args, rows, Constant<Queries>());
#pragma unroll 1
  for (int step = ptx::thread_index() % 32; step < steps; step += 32) {
    if (!Score::may_be_visible(args, box.template over_keys<Keys>(args.problem, step * Keys))) continue;
    first = step < first ? step : first;
    last = step;
  }
  first = ptx::warp_min(first);
  last = -ptx::warp_min(-last);
  if constexpr (Score::key_reads > 0) {
    // What the mask reads by key trims both ends. Several tiles are tested at once, so that their reads overlap.
    const auto hidden_from = [&](int step, int direction) {
      constexpr int at_once = 4;
      int hidden = at_once;
#pragma unroll
      for (int i = at_once - 1; i >= 0; --i) {
        const int own = step + i * direction < first ? first : at_most(step + i * direction, last);
        hidden = Score::any_visible(args, box.template by_keys<Keys>(args, own * Keys)) ? i : hidden;
      }
      return hidden;
    };
    for (int hidden = 1; hidden > 0 && first <= last; first += hidden) hidden = hidden_from(first, 1);
    for (int hidden = 1; hidden > 0 && first <= last; last -= hidden) hidden = hidden_from(last, -1);
  }
  return last < first ? KeyTileRange{0, 0} : KeyTileRange{first, last - first + 1};
}

/// Turns a strip's dot products into masked scores, which are still to be multiplied by `Score::factor`. Only a tile of
/// keys that is partly masked or passes the last key pays for comparisons. `own` holds this lane's two rows.
template <int Keys, class Score, class Arguments, int Accumulators>
__forceinline__ void score(const Arguments& args, float (&acc)[Accumulators], const Box<Score>& rows,
                           const Cell (&own)[2], int key) {
  static_assert(Accumulators == Keys / 2);
  const int own_key = key + ptx::thread_index() % 4 * 2;
  const auto cell = [&](int i) {
    Cell at = own[i / 2 % 2];
    at.key = own_key + i / 4 * 8 + i % 2;
    if constexpr (Score::reads_by_key) at.key = at_most(at.key, args.problem.k - 1);
    return at;
  };
#pragma unroll
  for (int i = 0; i < Accumulators; ++i) acc[i] = Score::value(args, cell(i), acc[i]);
  if constexpr (Score::masked) {
    if (!Score::all_visible(args, rows.template by_keys<Keys>(args, key))) {
#pragma unroll
      for (int i = 0; i < Accumulators; ++i) acc[i] = Score::visible(args, cell(i)) ? acc[i] : -infinity();
    }
  }
  if (key + Keys > static_cast<int>(args.problem.k)) {
    const int left = static_cast<int>(args.problem.k) - own_key;
#pragma unroll
    for (int i = 0; i < Accumulators; ++i) acc[i] = i / 4 * 8 + i % 2 < left ? acc[i] : -infinity();
  }
}

/// The online softmax of a lane's two rows. A weight is exp(factor·(score − base)). The base is raised to the running
/// maximum, `peak`, only when a weight would exceed 2⁸. So the accumulators are seldom rescaled, and weights fit an
/// f16.
template <class Score>
struct OnlineSoftmax {
  float base[2] = {-infinity(), -infinity()};  ///< The same in the four lanes of a row.
  float peak[2] = {-infinity(), -infinity()};  ///< Like `total`, it covers only this lane's keys until `gather`.
  float total[2] = {0, 0};

  /// Turns scores into weights, in place. If it returns true, the output accumulators must be multiplied by `scale`.
  template <int Accumulators>
  __forceinline__ bool absorb(float (&acc)[Accumulators], float factor, float (&scale)[2]) {
    const float rate = factor * log2_e;
    float other[2] = {acc[1], acc[3]};
#pragma unroll
    for (int i = 0; i < Accumulators; ++i) {
      float& most = i % 2 == 0 ? peak[i / 2 % 2] : other[i / 2 % 2];
      most = fmaxf(most, acc[i]);
    }
    peak[0] = fmaxf(peak[0], other[0]);
    peak[1] = fmaxf(peak[1], other[1]);
    const bool moves = ptx::any(fmaxf(peak[0] - base[0], peak[1] - base[1]) * rate > 8);
    if (moves) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        scale[half] = rebase(half, across_row(peak[half], [](float a, float b) { return fmaxf(a, b); }), rate);
        total[half] *= scale[half];
      }
    }
    float more[2] = {0, 0};
#pragma unroll
    for (int i = 0; i < Accumulators; ++i) {
      const float shift = base[i / 2 % 2] == -infinity() ? 0 : base[i / 2 % 2];
      // One FMA is accurate enough for a scaled dot product. Other scores may be huge, as under a finite mask.
      acc[i] = ptx::fast_exp2(Score::scaled ? fmaf(acc[i], rate, -shift * rate) : (acc[i] - shift) * rate);
      (i % 2 == 0 ? total : more)[i / 2 % 2] += acc[i];
    }
    total[0] += more[0];
    total[1] += more[1];
    return moves;
  }

  /// Moves a row's base up to `to`, and returns what its weights so far must be multiplied by.
  __forceinline__ float rebase(int half, float to, float rate) {
    const float scale = to == base[half] ? 1 : ptx::fast_exp2((base[half] - to) * rate);
    base[half] = to;
    return scale;
  }

  __forceinline__ void gather() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      peak[half] = across_row(peak[half], [](float a, float b) { return fmaxf(a, b); });
      total[half] = across_row(total[half], [](float a, float b) { return a + b; });
    }
  }

 private:
  template <class Combine>
  static __forceinline__ float across_row(float value, const Combine& combine) {
    value = combine(value, bits_as<float>(ptx::swap_lanes(bits_as<u32>(value), 1)));
    return combine(value, bits_as<float>(ptx::swap_lanes(bits_as<u32>(value), 2)));
  }
};

template <int Accumulators>
__forceinline__ void rescale(float (&acc)[Accumulators], const float (&scale)[2]) {
#pragma unroll
  for (int i = 0; i < Accumulators; ++i) acc[i] *= scale[i / 2 % 2];
}

/// Rounds the weights into the next product's a fragments, four words for each 16 keys. The accumulator layout matches
/// the fragment layout, so no lanes exchange data.
template <class Element, int Accumulators>
__forceinline__ void round_weights(u32 (&weights)[Accumulators / 8][4], const float (&acc)[Accumulators]) {
#pragma unroll
  for (int i = 0; i < Accumulators / 2; ++i)
    weights[i / 4][i % 4] = ptx::narrow_pair<Element>(acc[2 * i], acc[2 * i + 1]);
}

/// Runs the epilogue on a strip's weighted sums, and passes each subtile to `put` with its first column.
template <class Tile, class Epilogue, int Blocks, class Score, class Arguments, int Accumulators, class Put>
__forceinline__ void finish_strip(const Arguments& args, const float (&acc)[Accumulators],
                                  OnlineSoftmax<Score>& softmax, const Cell (&own)[2], int column, const Put& put) {
  const float factor = Score::factor(args);
  softmax.gather();
  repeat<Accumulators / 4 / Blocks>([&](auto index) {
    constexpr int first = decltype(index)::value * Blocks;
    if (first > 0 && column + first * 8 >= static_cast<int>(args.problem.n)) return;
    Subtile<Epilogue, Blocks> subtile;
#pragma unroll
    for (int i = 0; i < 2 * Blocks; ++i) {
      const int half = i % 2;
      Pair at = pair_in<Tile::ragged>(
          args.problem, {0, column + (first + i / 2) * 8, {own[half].batch[0], own[half].batch[1]}}, half);
      at.row = own[half].row;
      const float total = softmax.total[half], peak = softmax.peak[half] * factor, base = softmax.base[half] * factor;
      const float* pair = &acc[4 * first + 2 * i];
      Epilogue::apply(args, at, Epilogue::load(args, at),
                      {{pair[0], pair[1]}, {total, total}, {peak, peak}, {base, base}}, subtile[i / 2][half]);
    }
    put(column + first * 8, subtile);
  });
}

/// Stores what the epilogue gives for each row, once `finish_strip` has gathered the softmax.
template <class Epilogue, class Score, class Arguments>
__forceinline__ void store_rows(const Arguments& args, const OnlineSoftmax<Score>& softmax, const Cell (&own)[2],
                                const bool (&exist)[2], int column) {
  const float factor = Score::factor(args);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if (column > 0 || !exist[half] || ptx::thread_index() % 4 != 0) continue;
    Epilogue::store_row(args, {own[half].row, {0, 0}, {own[half].batch[0], own[half].batch[1]}},
                        {0, softmax.total[half], softmax.peak[half] * factor, softmax.base[half] * factor});
  }
}

/// Orders the tiles of `M` rows by `N` columns. Heads are grouped into sections whose keys and values fit the L2 cache.
/// Under a causal mask the last rows take longest, so the last section starts with them, and earlier sections alternate
/// direction. A tile's cost then changes smoothly, and blocks that take tiles in zigzag order get equal shares.
template <int M, int N>
class TileOrder {
 public:
  /// `group` neighbouring heads share their keys.
  __forceinline__ TileOrder(const matrix::Problem& problem, i64 rows, i64 heads, i64 group)
      : rows_(ceil_div(rows, M)),
        columns_(ceil_div(problem.n, N)),
        heads_(static_cast<u32>(heads)),
        streams_(columns_ * heads_ * static_cast<u32>(problem.batch[1])) {
    constexpr u32 cached_keys = (24 << 20) / (4 * N);
    const i64 section = (cached_keys / (static_cast<u32>(problem.k) + 1) + 1) * group * columns_;
    section_ = static_cast<u32>(section < streams_ ? section : streams_);
  }

  __forceinline__ u32 count() const { return rows_ * streams_; }

  __forceinline__ Corner operator[](u32 index) const {
    const u32 first = index / (rows_ * section_) * section_, inside = index - first * rows_;
    const u32 width = streams_ - first < section_ ? streams_ - first : section_;
    const u32 step = inside / width, stream = first + inside - step * width, head = stream / columns_;
    const bool falling = (streams_ - 1 - first) / section_ % 2 == 0;
    return {static_cast<int>((falling ? rows_ - 1 - step : step) * M),
            static_cast<int>((stream - head * columns_) * N),
            {static_cast<int>(head % heads_), static_cast<int>(head / heads_)}};
  }

 private:
  u32 rows_, columns_, heads_, streams_, section_;
};

}  // namespace weft::attention
