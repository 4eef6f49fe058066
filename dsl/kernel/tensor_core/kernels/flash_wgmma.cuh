#pragma once

#include "masked_values.cuh"
#include "wgmma.cuh"

/// Warp-specialised FlashAttention for sm_90a. In each persistent block, a producer warp picks the tiles of queries and
/// loads them, with their keys and values, by TMA. Each consumer warpgroup owns 64 queries. It issues this step's q·kᵀ
/// and the previous step's weights·v together, and computes the softmax while the second product runs. With ping-pong
/// the warpgroups take turns to issue, so that one's exponentials overlap another's products.
namespace weft::flash_wgmma {

using attention::Cell;

/// What the producer passes to the consumers with each tile of queries. A count of zero steps means that work is over.
struct alignas(16) Job {
  Corner corner;
  attention::KeyTileRange steps;
};

/// Byte offsets in shared memory. It holds the stages of queries, the stages of keys and of values, the epilogue's
/// staging buffers, two jobs and the mbarriers, in that order.
template <class Tile>
struct Memory {
  static constexpr int keys = Tile::query_stages * Tile::Q::stage_bytes,
                       values = keys + Tile::stages * Tile::K::stage_bytes;
  static constexpr int staging = values + Tile::stages * Tile::V::stage_bytes, jobs = staging + Tile::staging_bytes;
  static constexpr int query_barriers = jobs + 2 * sizeof(Job), key_barriers = query_barriers + 2 * 16;
  static constexpr int value_barriers = key_barriers + Tile::stages * 16, turns = value_barriers + Tile::stages * 16;
};

/// A position in a circular buffer of pipeline stages. Each stage has a "full" mbarrier, followed by an "empty" one.
template <int Stages, int Start, int StageBytes, int Barriers>
class Ring {
 public:
  static __forceinline__ void init_barriers(int consumers) {
    for (int i = 0; i < 2 * Stages; ++i)
      ptx::init_barrier(ptx::shared_base() + Barriers + 8 * i, i % 2 ? consumers : 1);
  }

  __forceinline__ u32 index() const { return count_ % Stages; }
  __forceinline__ u32 alternate() const { return count_ % 2; }
  __forceinline__ u32 stage() const { return ptx::shared_base() + Start + index() * StageBytes; }
  __forceinline__ u32 full() const { return ptx::shared_base() + Barriers + 16 * index(); }
  __forceinline__ void wait_until_full() const { ptx::wait(full(), count_ / Stages % 2); }
  __forceinline__ void wait_until_empty() const { ptx::wait(full() + 8, count_ / Stages % 2 ^ 1); }
  __forceinline__ void advance() { count_ = (Stages & (Stages - 1)) == 0 || count_ + 1 < 2 * Stages ? count_ + 1 : 0; }

  /// Signals that this warp has finished reading the stage, and moves on to the next.
  __forceinline__ void release() {
    if (ptx::elect()) ptx::arrive(full() + 8);
    advance();
  }

 private:
  u32 count_ = 0;
};

template <class Tile>
using Queries = Ring<Tile::query_stages, 0, Tile::Q::stage_bytes, Memory<Tile>::query_barriers>;
template <class Tile>
using Keys = Ring<Tile::stages, Memory<Tile>::keys, Tile::K::stage_bytes, Memory<Tile>::key_barriers>;
template <class Tile>
using Values = Ring<Tile::stages, Memory<Tile>::values, Tile::V::stage_bytes, Memory<Tile>::value_barriers>;

template <class Tile>
__forceinline__ Job& job_of(const Queries<Tile>& queries) {
  return ptx::shared<Job>(ptx::shared_base() + Memory<Tile>::jobs + queries.alternate() * sizeof(Job));
}

/// The `count` rows of a tile that start at `first`, clamped to the problem.
__forceinline__ attention::Rows rows_of(const matrix::Problem& problem, const Corner& tile, int first, int count) {
  const auto cell = [&](int row) -> Cell {
    return {at_most(tile.row + row, problem.m - 1), 0, {tile.batch[0], tile.batch[1]}};
  };
  return {cell(first), cell(first + count - 1)};
}

template <class Operand, class AnyRing>
__forceinline__ void load(AnyRing& ring, const matrix::TensorMap& map, const matrix::View& view, const Corner& corner,
                          int first, int depth) {
  ptx::arrive_expecting(ring.full(), Operand::bytes);
  wgmma::load_tile<Operand, Operand::rows, 1>(ring.stage(), ring.full(), wgmma::Boxes::padded(&map), &view, corner,
                                              first, depth, 0, 0);
}

template <class Tile, class Score, class Arguments, class Maps>
__forceinline__ void produce(const Arguments& args, const Maps& maps) {
  const matrix::Heads heads = attention::heads_of(args);
  const attention::TileOrder<Tile::m, Tile::n> order(args.problem, args.problem.m, args.problem.batch[0], heads.group);
  Queries<Tile> queries;
  Keys<Tile> keys;
  Values<Tile> values;
  ptx::wait_for_earlier_kernels();
  for (u32 round = 0;; ++round) {
    const u32 blocks = ptx::block_count(), own = ptx::block_index();
    const u32 tile = round * blocks + (round % 2 == 0 ? own : blocks - 1 - own);
    if (tile >= order.count()) break;
    Corner corner = order[tile];
    attention::KeyTileRange steps =
        attention::visible_steps<Tile::m, Tile::k, Score>(args, rows_of(args.problem, corner, 0, Tile::m));
    // A fully masked tile still needs one step, since zero steps would stop the consumers.
    if (steps.count == 0) steps.count = 1;
    if (ptx::elect()) {
      queries.wait_until_empty();
      job_of<Tile>(queries) = {corner, steps};
      load<typename Tile::Q>(queries, maps.of[0], args.views[0], corner, corner.row, 0);
      queries.advance();
      corner.batch[0] =
          static_cast<int>(static_cast<u32>(corner.batch[0] + heads.phase) / static_cast<u32>(heads.group));
#pragma unroll 1
      for (int key = steps.first * Tile::k; steps.count-- > 0; key += Tile::k) {
        keys.wait_until_empty();
        load<typename Tile::K>(keys, maps.of[1], args.views[1], corner, key, 0);
        keys.advance();
        values.wait_until_empty();
        load<typename Tile::V>(values, maps.of[2], args.views[2], corner, corner.column, key);
        values.advance();
      }
    }
    ptx::sync_warp();
  }
  if (ptx::elect()) {
    queries.wait_until_empty();
    job_of<Tile>(queries).steps.count = 0;
    ptx::arrive(queries.full());
  }
}

/// Makes the consumer groups issue their wgmmas in turn. Group 0 goes first.
template <class Tile>
class PingPongTurn {
 public:
  static constexpr int consumer_groups = Tile::consumer_groups;
  static __forceinline__ u32 barrier(int group) { return ptx::shared_base() + Memory<Tile>::turns + 8 * group; }

  explicit __forceinline__ PingPongTurn(int group) : group_(group), parity_(group == 0 ? 1 : 0) {}

  __forceinline__ void take() {
    if constexpr (consumer_groups > 1) ptx::wait(barrier(group_), parity_);
    parity_ ^= 1;
  }
  __forceinline__ void pass() const {
    if (consumer_groups > 1 && ptx::elect()) ptx::arrive(barrier(group_ + 1 == consumer_groups ? 0 : group_ + 1));
  }

 private:
  int group_;
  u32 parity_;
};

template <int Accumulators>
__forceinline__ void pin_all(float (&acc)[Accumulators]) {
#pragma unroll
  for (int i = 0; i < Accumulators; ++i) ptx::pin(acc[i]);
}

template <class Tile, class Addresses, class Score, class Epilogue, class Arguments, class Store>
__forceinline__ void consume(const Arguments& args, int warp, Store store) {
  using Element = typename Tile::Element;
  Queries<Tile> queries;
  Keys<Tile> keys;
  Values<Tile> values;
  PingPongTurn<Tile> turn(warp / 4);
  float scores[Tile::k / 2], acc[Tile::n / 2];
  u32 weights[Tile::k / 16][4];

  const auto start_scores = [&](const Queries<Tile>& from) {
#pragma unroll
    for (int depth = 0; depth < 2 * Tile::n; depth += 32) {
      ptx::wgmma<Element, Tile::k, true, true>(
          scores, wgmma::make_descriptor<typename Tile::Q>(from.stage(), warp / 4 * 64, 0, depth),
          wgmma::make_descriptor<typename Tile::K>(keys.stage(), 0, 0, depth), depth > 0);
    }
    ptx::commit_wgmmas();
  };
  // Issues both products. At the end of a tile, `from` is the next tile's queries, so its first scores start early.
  const auto start_both = [&](const Queries<Tile>& from, bool accumulates) {
    turn.take();
    ptx::begin_wgmmas();
    start_scores(from);
    values.wait_until_full();
    ptx::begin_wgmmas();
#pragma unroll
    for (int i = 0; i < Tile::k / 16; ++i) {
      ptx::wgmma_from_registers<Element, Tile::n>(
          acc, weights[i], wgmma::make_descriptor<typename Tile::V>(values.stage(), 0, 0, 32 * i),
          accumulates || i > 0);
    }
    ptx::commit_wgmmas();
    turn.pass();
  };

  ptx::wait_for_earlier_kernels();
  const float factor = Score::factor(args);
  queries.wait_until_full();
  keys.wait_until_full();
  turn.take();
  ptx::begin_wgmmas();
  start_scores(queries);
  turn.pass();
  ptx::wait_for_wgmmas<0>();
  pin_all(scores);
  keys.release();

  for (bool more = true; more;) {
    const Job job = job_of<Tile>(queries);
    const attention::Box<Score> rows(args, rows_of(args.problem, job.corner, warp * 16, 16), Constant<16>());
    const attention::Rows lanes = rows_of(args.problem, job.corner, warp * 16 + ptx::thread_index() % 32 / 4, 9);
    const Cell own[2] = {lanes.low, lanes.high};
    attention::OnlineSoftmax<Score> softmax;
    float scale[2] = {1, 1};
    attention::score<Tile::k, Score>(args, scores, rows, own, job.steps.first * Tile::k);
    softmax.absorb(scores, factor, scale);
    attention::round_weights<Element>(weights, scores);
#pragma unroll 1
    for (int step = 1; step < job.steps.count; ++step) {
      keys.wait_until_full();
      start_both(queries, step > 1);
      ptx::wait_for_wgmmas<1>();
      pin_all(scores);
      keys.release();
      attention::score<Tile::k, Score>(args, scores, rows, own, (job.steps.first + step) * Tile::k);
      const bool moved = softmax.absorb(scores, factor, scale);
      pin_all(scores);
      // The stage is already full, but this branch keeps ptxas from moving the wgmma wait above the exponentials.
      values.wait_until_full();
      ptx::wait_for_wgmmas<0>();
      pin_all(acc);
      values.release();
      if (moved) attention::rescale(acc, scale);
      attention::round_weights<Element>(weights, scores);
    }

    // A single stage must be given up before the next tile's queries can arrive. Its job stays for one more tile.
    Queries<Tile> next = queries;
    if constexpr (Tile::query_stages == 1) {
      ptx::sync_warp();
      next.release();
    } else {
      next.advance();
    }
    next.wait_until_full();
    more = job_of<Tile>(next).steps.count > 0;
    if (more) keys.wait_until_full();
    start_both(next, job.steps.count > 1);  // After the last tile, nothing reads these scores.
    ptx::wait_for_wgmmas<0>();
    pin_all(scores);
    pin_all(acc);
    keys.release();
    values.release();

    // Reloading the corner from shared memory frees its registers during the loop.
    const Corner corner = job_of<Tile>(queries).corner.moved(warp * 16, 0);
    ptx::sync_warp();
    if constexpr (Tile::query_stages > 1) queries.release();
    queries = next;
    if (corner.row >= static_cast<int>(args.problem.m)) continue;
    attention::drop_masked_values<Tile, Addresses>(args, acc, softmax, own, corner.column);
    attention::finish_strip<Tile, Epilogue, Store::blocks>(
        args, acc, softmax, own, corner.column, [&](int column, const auto& subtile) {
          store.put(args, {corner.row, column, {corner.batch[0], corner.batch[1]}}, subtile);
        });
    const int row = corner.row + ptx::thread_index() % 32 / 4;
    attention::store_rows<Epilogue>(args, softmax, own, {row < args.problem.m, row + 8 < args.problem.m},
                                    corner.column);
  }
  store.finish();
}

template <class Tile, class Addresses, class Score, class Epilogue, class Arguments, class Maps>
__forceinline__ void run(const Arguments& args, const Maps& maps) {
  constexpr int consumers = Tile::warps_m;
  // The shuffle tells the compiler that the index is warp-uniform, so the branches below do not diverge.
  const int warp = static_cast<int>(ptx::shuffle(ptx::thread_index() / 32, 0));
  if (warp == 0 && ptx::elect()) {
    Queries<Tile>::init_barriers(consumers);
    Keys<Tile>::init_barriers(consumers);
    Values<Tile>::init_barriers(consumers);
    for (int group = 0; group < Tile::consumer_groups; ++group)
      ptx::init_barrier(PingPongTurn<Tile>::barrier(group), 4);
    ptx::publish_barriers();
  }
  if (warp == consumers && ptx::elect()) {
#pragma unroll
    for (const matrix::TensorMap& map : maps.of) ptx::prefetch_map(&map);
  }
  ptx::sync_block();

  if (warp >= consumers) {
    if constexpr (Tile::producer_registers > 0) ptx::release_registers<Tile::producer_registers>();
    if (warp == consumers) produce<Tile, Score>(args, maps);
  } else {
    if constexpr (Tile::producer_registers > 0) ptx::claim_registers<Tile::consumer_registers>();
    if constexpr (Tile::store_slots > 0) {
      const u32 staging = ptx::shared_base() + Memory<Tile>::staging;
      consume<Tile, Addresses, Score, Epilogue>(args, warp, TmaStore<Tile, Epilogue, Maps>(maps, staging, warp));
    } else {
      consume<Tile, Addresses, Score, Epilogue>(args, warp, DirectStore<Tile, Epilogue>());
    }
  }
}

}  // namespace weft::flash_wgmma
