#pragma once

#include "masked_values.cuh"
#include "mma_sync.cuh"

/// FlashAttention with mma.sync, for sm_80 and later, and for decoding on newer GPUs too. A block keeps one tile of
/// queries in shared memory and streams the keys and values past it through a cp.async pipeline. Each step computes the
/// scores, updates the online softmax and accumulates the weighted values.
///
/// The queries of all heads that share their keys are packed into the rows of one tile, so that decoding reads those
/// keys once. The warps may divide each tile of keys, and the blocks of a cluster may divide the tiles (split-KV). Each
/// part keeps its own softmax, and the parts are merged at the end. Where a cluster is too few, the parts go through
/// scratch memory, and a second launch of this kernel merges them.
namespace weft::flash_mma_sync {

using attention::Cell;

/// Maps a tile's rows to queries and heads. Consecutive rows are the heads of one group, for the same query.
template <class Arguments>
class PackedHeads {
 public:
  __forceinline__ PackedHeads(const Arguments& args, const Corner& tile) : args_(args), tile_(tile) {}

  /// The result may lie outside the problem.
  __forceinline__ Cell operator[](int row) const {
    const u32 packed = tile_.row + row, query = packed / group();
    return {static_cast<int>(query), 0, {first_head() + static_cast<int>(packed - query * group()), tile_.batch[1]}};
  }

  __forceinline__ bool exists(const Cell& cell) const {
    return cell.row < args_.problem.m && cell.batch[0] >= 0 && cell.batch[0] < args_.problem.batch[0];
  }

  __forceinline__ Cell nearest(const Cell& cell) const {
    const int head = at_most(cell.batch[0] < 0 ? 0 : cell.batch[0], args_.problem.batch[0] - 1);
    return {at_most(cell.row, args_.problem.m - 1), 0, {head, cell.batch[1]}};
  }

  __forceinline__ attention::Rows rows(int first, int count) const {
    Cell low = (*this)[first], high = (*this)[first + count - 1];
    low.batch[0] = first_head();
    high.batch[0] = first_head() + static_cast<int>(group()) - 1;
    return {nearest(low), nearest(high)};
  }

 private:
  __forceinline__ u32 group() const { return static_cast<u32>(attention::heads_of(args_).group); }
  __forceinline__ int first_head() const {
    return static_cast<int>(tile_.batch[0] * group() - attention::heads_of(args_).phase);
  }

  const Arguments& args_;
  Corner tile_;
};

template <class Tile, class Arguments>
__forceinline__ void copy_queries(const Arguments& args, const PackedHeads<Arguments>& packing, u32 stage) {
  constexpr int chunks = Tile::n / 8;
  const matrix::View& view = args.views[0];
  const int size = static_cast<int>(attention::heads_of(args).size);
#pragma unroll 1
  for (int i = ptx::thread_index(); i < Tile::m * chunks; i += 32 * Tile::warps_m * Tile::warps_k) {
    const Cell cell = packing[i / chunks];
    const int column = i % chunks * 8, count = packing.exists(cell) ? size - column : 0;
    const u64 from = view.address + (batch_offset(view, cell.batch) + cell.row * view.row + column * view.column) * 2;
    const u32 to = stage + Tile::Q::offset(i / chunks, 2 * column);
    if constexpr (Tile::guarded) {
      mma_sync::ElementCopy<typename Tile::Element> copy;
      copy.start(to, from, view.column, count);
      copy.finish();
    } else {
      ptx::copy_async(to, from, count > 0 ? 16 : 0);
    }
  }
}

/// The constants that `Copier` needs. Keys and values have the same layout in shared memory, so one type copies both.
template <class Tile>
struct CopierTraits {
  using Element = typename Tile::Element;
  static constexpr bool guarded = Tile::guarded;
  static constexpr int warps_m = Tile::warps_m, warps_n = Tile::warps_k, k = Tile::k;
};

/// A lane's state for one strip of 16 rows.
template <class Tile, class Score>
struct Strip {
  attention::OnlineSoftmax<Score> softmax;
  float acc[Tile::n / 2] = {};

  /// The state is sent through shared memory as this many float4s: two for the softmax, and then the accumulators.
  static constexpr int fours = 2 + Tile::n / 8;

  template <class Put>
  __forceinline__ void send(const Put& put) const {
    const float state[] = {
        softmax.base[0], softmax.base[1], softmax.peak[0], softmax.peak[1], softmax.total[0], softmax.total[1], 0, 0};
#pragma unroll
    for (int i = 0; i < fours; ++i) put(i, i < 2 ? &state[4 * i] : &acc[4 * (i - 2)]);
  }

  template <class Get>
  __forceinline__ void merge(float factor, const Get& get) {
    const Vector<float, 4> levels = get(0), totals = get(1);
    float own[2], other[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float base = fmaxf(softmax.base[half], levels.at[half]), rate = factor * attention::log2_e;
      own[half] = softmax.rebase(half, base, rate);
      other[half] = levels.at[half] == base ? 1 : ptx::fast_exp2((levels.at[half] - base) * rate);
      softmax.peak[half] = fmaxf(softmax.peak[half], levels.at[2 + half]);
      softmax.total[half] = softmax.total[half] * own[half] + totals.at[half] * other[half];
    }
#pragma unroll
    for (int i = 0; i < fours - 2; ++i) {
      const Vector<float, 4> four = get(i + 2);
#pragma unroll
      for (int j = 0; j < 4; ++j) acc[4 * i + j] = acc[4 * i + j] * own[j / 2] + four.at[j] * other[j / 2];
    }
  }
};

/// Merges the states of `parts` parts into part 0, through the shared memory of this block or of the cluster's first
/// block. Every thread must call it, because of its barriers, but only `active` threads send or merge.
template <bool AcrossBlocks, class Tile, class Score, int Strips>
__forceinline__ void merge_parts(Strip<Tile, Score> (&strips)[Strips], int part, int parts, bool active, float factor) {
  constexpr int threads = 32 * Tile::warps_m, fours = Strip<Tile, Score>::fours;
  const auto place = [](int from, int strip, int four) {
    return ptx::shared_base() +
           ((((from - 1) * Strips + strip) * fours + four) * threads + ptx::thread_index() % threads) * 16;
  };
  const auto sync = [] {
    if constexpr (AcrossBlocks) return ptx::sync_cluster();
    ptx::sync_block();
  };
  sync();
  if (active && part > 0) {
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) {
      strips[strip].send([&](int i, const float* four) {
        if constexpr (AcrossBlocks) return ptx::store_in_block(place(part, strip, i), 0, four);
        ptx::shared<Vector<float, 4>>(place(part, strip, i)) = {{four[0], four[1], four[2], four[3]}};
      });
    }
  }
  sync();
#pragma unroll 1
  for (int from = 1; active && part == 0 && from < parts; ++from) {
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) {
      strips[strip].merge(factor, [&](int i) { return ptx::shared<Vector<float, 4>>(place(from, strip, i)); });
    }
  }
}

/// A lane's share of the state that one part of a tile's keys leaves in scratch memory.
template <class Tile, class Score, int Strips>
__forceinline__ Vector<float, 4>& left_by(const matrix::Problem& problem, u32 tile_part, int strip, int four) {
  constexpr int threads = 32 * Tile::warps_m;
  const u64 index =
      ((u64{tile_part} * Strips + strip) * Strip<Tile, Score>::fours + four) * threads + ptx::thread_index() % threads;
  return *ptx::global<Vector<float, 4>>(problem.scratch + index * 16);
}

template <class Tile, class Addresses, class Score, class Epilogue, class Arguments>
__forceinline__ void run(const Arguments& args) {
  using Element = typename Tile::Element;
  constexpr int warp_rows = Tile::m / Tile::warps_m, warp_keys = Tile::k / Tile::warps_k, count = warp_rows / 16;
  const int warp = ptx::thread_index() / 32, lane = ptx::thread_index() % 32;
  const int row = warp % Tile::warps_m * warp_rows, key_part = warp / Tile::warps_m;
  // The launch that merges the parts in scratch memory is given their number negated.
  const int scratch_parts = weft::parts::count<Tile>(args.problem);
  const bool merges = scratch_parts < 0;
  int cluster = 1;
  if constexpr (Tile::splits) cluster = ptx::cluster_size();
  const int parts = scratch_parts > 1 ? scratch_parts : cluster;
  const int part = ptx::block_index() % parts;

  const matrix::Heads heads = attention::heads_of(args);
  const Corner tile = attention::TileOrder<Tile::m, Tile::n>(
      args.problem, args.problem.m * heads.group,
      ceil_div(args.problem.batch[0] + heads.phase, static_cast<int>(heads.group)), 1)[ptx::block_index() / parts];
  const PackedHeads<Arguments> packing(args, tile);
  Cell own[count][2];
#pragma unroll
  for (int i = 0; i < 2 * count; ++i) own[i / 2][i % 2] = packing.nearest(packing[row + 8 * i + lane / 4]);

  ptx::wait_for_earlier_kernels();
  const u32 queries = ptx::shared_base();
  if (!merges) copy_queries<Tile>(args, packing, queries);
  const attention::Box<Score> rows(args, packing.rows(row, warp_rows), Constant<warp_rows>());
  const float factor = Score::factor(args);
  const attention::KeyTileRange all =
      merges ? attention::KeyTileRange{}
             : attention::visible_steps<Tile::m, Tile::k, Score>(args, packing.rows(0, Tile::m));
  const int share = ceil_div(all.count, parts), steps = at_most(share, all.count - part * share);
  const int first_key = (all.first + part * share) * Tile::k;

  auto key_copier = mma_sync::make_loader<CopierTraits<Tile>, typename Tile::V, typename Addresses::A>(
      args, &args.views[1], tile, 0, static_cast<int>(heads.size), first_key);
  auto value_copier = mma_sync::make_loader<CopierTraits<Tile>, typename Tile::V, typename Addresses::B>(
      args, &args.views[2], tile, tile.column, static_cast<int>(args.problem.n), first_key);
  StageCycle<Tile::stages, 2 * Tile::K::stage_bytes> written{queries + Tile::Q::stage_bytes}, read = written;
  const mma_sync::Fragments<typename Tile::Q, warp_rows, false> of_queries(row);
  const mma_sync::Fragments<typename Tile::K, warp_keys, true> of_keys(key_part * warp_keys);
  const mma_sync::Fragments<typename Tile::V, Tile::n, true> of_values(0);
  Strip<Tile, Score> strips[count];

  // A cp.async group is committed even past the last step, so that the wait count is a constant.
  const auto copy = [&](int step) {
    if (step < steps) {
      const u32 stage = written.next();
      key_copier.copy(args, stage);
      value_copier.copy(args, stage + Tile::K::stage_bytes);
    }
    ptx::commit_copies();
  };
#pragma unroll 1
  for (int step = 1 - Tile::stages; step < steps; ++step) {
    if (step >= 0 && Tile::stages > 1) ptx::wait_for_copies<(Tile::stages > 1 ? Tile::stages - 2 : 0)>();
    if (step >= 0) ptx::sync_block();
    copy(step + Tile::stages - 1);
    if constexpr (Tile::stages == 1) {
      ptx::wait_for_copies<0>();
      ptx::sync_block();
    }
    if (step < 0) continue;
    const u32 stage = read.next();
    const int key = first_key + step * Tile::k + key_part * warp_keys;
    if (key >= static_cast<int>(args.problem.k)) continue;

    float scores[count][warp_keys / 2] = {};
#pragma unroll
    for (int depth = 0; depth < 2 * Tile::n; depth += 32) {
      u32 a[count][4];
#pragma unroll
      for (int strip = 0; strip < count; ++strip) of_queries.load(a[strip], queries, 16 * strip, depth);
#pragma unroll
      for (int along = 0; along < warp_keys; along += 16) {
        u32 b[4];
        of_keys.load(b, stage, along, depth);
#pragma unroll
        for (int i = 0; i < 2 * count; ++i)
          ptx::mma<Element>(&scores[i / 2][along / 2 + i % 2 * 4], a[i / 2], b + i % 2 * 2);
      }
    }
    u32 weights[count][warp_keys / 16][4];
#pragma unroll
    for (int strip = 0; strip < count; ++strip) {
      float scale[2] = {1, 1};
      attention::score<warp_keys, Score>(args, scores[strip], rows, own[strip], key);
      if (strips[strip].softmax.absorb(scores[strip], factor, scale)) attention::rescale(strips[strip].acc, scale);
      attention::round_weights<Element>(weights[strip], scores[strip]);
    }
    const u32 values = stage + Tile::K::stage_bytes + key_part * warp_keys * Tile::V::panel_bytes;
#pragma unroll
    for (int deep = 0; deep < warp_keys / 16; ++deep) {
#pragma unroll
      for (int along = 0; along < Tile::n; along += 16) {
        u32 b[4];
        of_values.load(b, values, along, 32 * deep);
#pragma unroll
        for (int i = 0; i < 2 * count; ++i) {
          ptx::mma<Element>(&strips[i / 2].acc[along / 2 + i % 2 * 4], weights[i / 2][deep], b + i % 2 * 2);
        }
      }
    }
  }

  ptx::commit_copies();
  ptx::wait_for_copies<0>();  // If no step ran, the copy of the queries is still in flight.
#pragma unroll 1
  for (int from = key_part; from < -scratch_parts; from += Tile::warps_k) {
#pragma unroll
    for (int strip = 0; strip < count; ++strip) {
      strips[strip].merge(factor, [&](int i) {
        return left_by<Tile, Score, count>(args.problem, ptx::block_index() * -scratch_parts + from, strip, i);
      });
    }
  }
  if constexpr (Tile::warps_k > 1) merge_parts<false>(strips, key_part, Tile::warps_k, true, factor);
  if constexpr (Tile::splits) {
    if (cluster > 1) merge_parts<true>(strips, part, parts, key_part == 0, factor);
  }
  if (key_part == 0 && scratch_parts > 1) {
#pragma unroll
    for (int strip = 0; strip < count; ++strip) {
      strips[strip].send([&](int i, const float* four) {
        left_by<Tile, Score, count>(args.problem, ptx::block_index(), strip,
                                    i) = {{four[0], four[1], four[2], four[3]}};
      });
    }
  }
  if (key_part > 0 || part > 0 || scratch_parts > 1) return;
  using Store = DirectStore<Tile, Epilogue>;
#pragma unroll
  for (int strip = 0; strip < count; ++strip) {
    const Cell cells[2] = {packing[row + 16 * strip + lane / 4], packing[row + 16 * strip + 8 + lane / 4]};
    const auto line = [&](const Cell& cell) ->
        typename Store::Line { return {cell.row, {cell.batch[0], cell.batch[1]}, packing.exists(cell)}; };
    attention::drop_masked_values<Tile, Addresses>(args, strips[strip].acc, strips[strip].softmax, own[strip],
                                                   tile.column);
    attention::finish_strip<Tile, Epilogue, Store::blocks>(
        args, strips[strip].acc, strips[strip].softmax, own[strip], tile.column, [&](int column, const auto& subtile) {
          Store::put_lines(args, {line(cells[0]), line(cells[1])}, column, subtile);
        });
    attention::store_rows<Epilogue>(args, strips[strip].softmax, own[strip],
                                    {packing.exists(cells[0]), packing.exists(cells[1])}, tile.column);
  }
}

}  // namespace weft::flash_mma_sync
