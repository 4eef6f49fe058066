#pragma once

#include "flash_parts.cuh"
#include "masked_values.cuh"
#include "mma_sync.cuh"

/// FlashAttention with mma.sync, for sm_80 and later, and for decoding on newer GPUs too. A block keeps one tile of
/// queries in shared memory and streams the keys and values past it through a cp.async pipeline. Each step computes the
/// scores, updates the online softmax and accumulates the weighted values.
///
/// The queries of all heads that share their keys are packed into the rows of one tile, so that decoding reads those
/// keys once. The warps may divide each tile of keys, and several blocks may divide the tiles (split-KV). See
/// flash_parts.cuh.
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

/// The addresses are worked out before the wait for the previous kernel.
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
    ptx::wait_for_earlier_kernels();  // Only now, so that the addresses are worked out while those run.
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

/// Asks the L2 cache for the tiles of k or v that a block starts with, if no mask moves the ends of its keys.
template <class Tile, class Address>
__forceinline__ void prefetch_keys(const matrix::Problem& problem, const matrix::View& view, const Corner& tile,
                                   int first_key, int steps, int size) {
  if constexpr (Address::load == Load::view && !Tile::guarded && Tile::m == 16) {
    constexpr int lines = Tile::n / 64, keys = Tile::k * Tile::stages;
    const int end = at_most(first_key + steps * Tile::k, problem.k);
#pragma unroll 1
    for (int i = ptx::thread_index(); i < keys * lines; i += 32 * Tile::warps_m * Tile::warps_k) {
      const int key = first_key + i / lines, column = i % lines * 64;
      if (key < end && column < size)
        ptx::prefetch(view.address + (batch_offset(view, tile.batch) + key * view.column + column) * 2);
    }
  }
}

__forceinline__ void finish_copies() {
  ptx::commit_copies();
  ptx::wait_for_copies<0>();
}

/// Adds this warp's share of `steps` tiles of keys to its strips. The queries are on their way to shared memory.
template <class Tile, class Addresses, class Score, int Strips, class Arguments>
__forceinline__ void attend(const Arguments& args, const Corner& tile, const attention::Box<Score>& rows,
                            const Cell (&own)[Strips][2], int first_key, int steps,
                            attention::Strip<Tile::n, Score> (&strips)[Strips]) {
  using Element = typename Tile::Element;
  constexpr int warp_rows = Tile::m / Tile::warps_m, warp_keys = Tile::k / Tile::warps_k;
  const int warp = ptx::thread_index() / 32, row = warp % Tile::warps_m * warp_rows, key_part = warp / Tile::warps_m;
  const matrix::Heads heads = attention::heads_of(args);
  const float factor = Score::factor(args);
  const u32 queries = ptx::shared_base();
  auto key_copier = mma_sync::make_loader<CopierTraits<Tile>, typename Tile::V, typename Addresses::A>(
      args, &args.views[1], tile, 0, static_cast<int>(heads.size), first_key);
  auto value_copier = mma_sync::make_loader<CopierTraits<Tile>, typename Tile::V, typename Addresses::B>(
      args, &args.views[2], tile, tile.column, static_cast<int>(args.problem.n), first_key);
  StageCycle<Tile::stages, 2 * Tile::K::stage_bytes> written{queries + Tile::Q::stage_bytes}, read = written;
  const mma_sync::Fragments<typename Tile::Q, warp_rows, false> of_queries(row);
  const mma_sync::Fragments<typename Tile::K, warp_keys, true> of_keys(key_part * warp_keys);
  const mma_sync::Fragments<typename Tile::V, Tile::n, true> of_values(0);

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

    float scores[Strips][warp_keys / 2] = {};
#pragma unroll
    for (int depth = 0; depth < 2 * Tile::n; depth += 32) {
      u32 a[Strips][4];
#pragma unroll
      for (int strip = 0; strip < Strips; ++strip) of_queries.load(a[strip], queries, 16 * strip, depth);
#pragma unroll
      for (int along = 0; along < warp_keys; along += 16) {
        u32 b[4];
        of_keys.load(b, stage, along, depth);
#pragma unroll
        for (int i = 0; i < 2 * Strips; ++i)
          ptx::mma<Element>(&scores[i / 2][along / 2 + i % 2 * 4], a[i / 2], b + i % 2 * 2);
      }
    }
    u32 weights[Strips][warp_keys / 16][4];
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) {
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
        for (int i = 0; i < 2 * Strips; ++i) {
          ptx::mma<Element>(&strips[i / 2].acc[along / 2 + i % 2 * 4], weights[i / 2][deep], b + i % 2 * 2);
        }
      }
    }
  }

  finish_copies();  // If no step ran, the copy of the queries is still in flight.
}

template <class Tile, class Addresses, class Score, class Epilogue, class Arguments>
__forceinline__ void run(const Arguments& args) {
  using Slice = attention::Slice<Tile>;
  constexpr int warp_rows = Tile::m / Tile::warps_m, count = warp_rows / 16;
  const int warp = ptx::thread_index() / 32, lane = ptx::thread_index() % 32;
  const int row = warp % Tile::warps_m * warp_rows, key_part = warp / Tile::warps_m;
  // The launch that merges the parts in scratch memory is given their number negated.
  const int scratch_parts = weft::parts::count<Tile>(args.problem);
  const bool merges = scratch_parts < 0;
  int cluster = 1;
  if constexpr (Tile::splits) cluster = ptx::cluster_size();
  const int parts = merges ? matrix::merging_blocks : scratch_parts > 1 ? scratch_parts : cluster;
  const int part = ptx::block_index() % parts;
  static_assert(!Tile::may_split || Slice::count == matrix::merging_blocks);

  const matrix::Heads heads = attention::heads_of(args);
  const Corner tile = attention::TileOrder<Tile::m, Tile::n>(
      args.problem, args.problem.m * heads.group,
      ceil_div(args.problem.batch[0] + heads.phase, static_cast<int>(heads.group)), 1)[ptx::block_index() / parts];
  const PackedHeads<Arguments> packing(args, tile);
  Cell own[count][2];
#pragma unroll
  for (int i = 0; i < 2 * count; ++i) own[i / 2][i % 2] = packing.nearest(packing[row + 8 * i + lane / 4]);
  const attention::Rows warps_rows = packing.rows(row, warp_rows), all_rows = packing.rows(0, Tile::m);

  attention::Strip<Slice::n, Score> slices[count];
  int column = tile.column;
  if (merges) {
    ptx::wait_for_earlier_kernels();
    attention::merge_from_scratch<Tile>(args.problem, ptx::block_index() / parts, part, Score::factor(args), slices);
    if (key_part > 0) return;
    column += part * Slice::n;
  } else {
    const int usual = ceil_div(ceil_div(args.problem.k, Tile::k), parts), usual_key = part * usual * Tile::k;
    prefetch_keys<Tile, typename Addresses::A>(args.problem, args.views[1], tile, usual_key, usual,
                                               static_cast<int>(heads.size));
    prefetch_keys<Tile, typename Addresses::B>(args.problem, args.views[2], tile, usual_key, usual,
                                               static_cast<int>(args.problem.n));
    copy_queries<Tile>(args, packing, ptx::shared_base());
    ptx::wait_for_earlier_kernels();
    const attention::KeyTileRange all = attention::visible_steps<Tile::m, Tile::k, Score>(args, all_rows);
    // One block takes two tiles sooner than two blocks merge their parts.
    const int share = cluster > 1 && all.count <= 2 ? all.count : ceil_div(all.count, parts);
    if (cluster > 1 && share == all.count && part > 0) return finish_copies();

    attention::Strip<Tile::n, Score> strips[count];
    attend<Tile, Addresses>(args, tile, attention::Box<Score>(args, warps_rows, Constant<warp_rows>()), own,
                            (all.first + part * share) * Tile::k, at_most(share, all.count - part * share), strips);
    const float factor = Score::factor(args);
    attention::merge_warps<Tile>(strips, factor, slices);
    if constexpr (Tile::splits) {
      if (cluster > 1 && share < all.count) attention::merge_blocks<Tile>(part, parts, factor, slices);
    }
    if (key_part >= Slice::count) return;
    if (scratch_parts > 1) return attention::leave_in_scratch<Tile>(args.problem, slices);
    if (part > 0) return;
    column += key_part * Slice::n;
  }

  using Store = DirectStore<Slice, Epilogue>;
  if (column > tile.column && column >= static_cast<int>(args.problem.n)) return;
#pragma unroll
  for (int strip = 0; strip < count; ++strip) {
    const auto line = [&](const Cell& cell) ->
        typename Store::Line { return {cell.row, {cell.batch[0], cell.batch[1]}, packing.exists(cell)}; };
    const typename Store::Line lines[2] = {line(packing[row + 16 * strip + lane / 4]),
                                           line(packing[row + 16 * strip + 8 + lane / 4])};
    auto& [softmax, acc] = slices[strip];
    attention::drop_masked_values<Tile, Addresses>(args, acc, softmax, own[strip], column);
    attention::finish_strip<Tile, Epilogue, Store::blocks>(
        args, acc, softmax, own[strip], column,
        [&](int first, const auto& subtile) { Store::put_lines(args, lines, first, subtile); });
    attention::store_rows<Epilogue>(args, softmax, own[strip], {lines[0].exists, lines[1].exists}, column);
  }
}

}  // namespace weft::flash_mma_sync
