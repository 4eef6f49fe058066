#pragma once

#include "parts.cuh"
#include "promotion.cuh"
#include "ring.cuh"
#include "rows.cuh"
#include "staged_stores.cuh"

/// The warp-specialised GEMM main loop for sm_90a. One producer thread loads operand tiles by TMA into the stages of a
/// `Ring`, and consumer warps multiply them with wgmma and run the epilogue. A persistent block loops over output
/// tiles. If an operand is gathered, a whole warpgroup produces, with cp.async.
///
/// A consumer group is the one or more warpgroups that work on one output tile. The cooperative form has one group. In
/// the ping-pong form several take turns, so that one's epilogue overlaps another's main loop.
namespace weft::wgmma {

/// Gives this block's output tiles, and the number of steps along k in each. Each part of k has all the tiles.
template <class Tile, class Addresses>
struct TileScheduler {
  TileOrder<Tile::m * Tile::cluster_m, Tile::n * Tile::cluster_n, Tile::group_rows / Tile::cluster_m,
            Addresses::B::is_chosen>
      order;
  int steps;  ///< The same in every part of a split-K, since zeros are read past the end of k.
  u32 count;

  explicit __forceinline__ TileScheduler(const matrix::Problem& problem)
      : order(problem), steps(ceil_div(problem.k, Tile::k * Tile::split)), count(order.count()) {
    if (const int parts = parts::count<Tile>(problem); parts > 1) {
      steps = ceil_div(steps, parts);
      count *= parts;
    }
  }

  __forceinline__ u32 part(u32 index) const {
    return Tile::may_split && index >= order.count() ? index / order.count() : 0;
  }
  __forceinline__ int depth(u32 index) const {
    return static_cast<int>(part(index) + Cluster<Tile>::part()) * steps * Tile::k;
  }
  __forceinline__ Corner corner(u32 index) const {
    return order[index - part(index) * order.count()].moved(Cluster<Tile>::row() * Tile::m,
                                                            Cluster<Tile>::column() * Tile::n);
  }
};

/// The tensor maps of an operand's parts. A box is the rectangle that one TMA load copies. No box starts past `last`
/// along m or n, and a box that starts there uses `last_maps`.
struct Boxes {
  const matrix::TensorMap *maps, *last_maps;
  int last;

  /// Plain boxes, which TMA pads with zeros past the edge.
  static __forceinline__ Boxes padded(const matrix::TensorMap* maps) { return {maps, maps, 0x7fffffff}; }
};

/// TMA is much slower to zero-fill a row past the edge than to load one, and the results of such rows are never stored.
/// So the last box has only the rows that exist, and replaces any box beyond it. The rest of its stage keeps stale
/// data.
template <class Operand, int BoxRows>
struct TrimmedBoxes : Boxes {
  static constexpr int width = Operand::k_major ? BoxRows : Operand::panel_bytes / Operand::element_bytes;
  int missing_rows;

  __forceinline__ TrimmedBoxes(const matrix::TensorMap* whole, const matrix::TensorMap* trimmed, i64 extent) {
    last = (ceil_div(extent, width) - 1) * width;
    missing_rows = Operand::k_major ? last + width - static_cast<int>(extent) : 0;
    maps = whole;
    last_maps = missing_rows > 0 ? trimmed : whole;
  }

  /// The number of bytes that one step loads for the tile that starts at `first`.
  __forceinline__ int bytes(int first) const {
    const int before = last < first ? 0 : last - first;
    const int trimmed = before < Operand::part_rows ? (Operand::part_rows - before) / BoxRows : 0;
    return Operand::bytes - trimmed * missing_rows * Operand::parts * Operand::part_row_bytes;
  }
};

/// Loads this block's share of an operand's boxes, and multicasts each to the `Sharers` blocks that need it.
template <class Operand, int BoxRows, int Sharers>
__forceinline__ void load_tile(u32 stage, u32 barrier, const Boxes& boxes, const matrix::View* views,
                               const Corner& corner, int first, int depth, int share, u32 blocks) {
  constexpr int down = Operand::part_rows / BoxRows;
  constexpr int per_part = down * Operand::part_row_bytes / Operand::panel_bytes;
#pragma unroll
  for (int i = 0; i < Operand::parts * per_part; i += Sharers) {
    const u32 box = i + (Sharers == 1 ? 0 : share);
    const int part = Operand::parts == 1 ? 0 : box / per_part;
    const int row = box % down * BoxRows, byte = box % per_part / down * Operand::panel_bytes;
    const int element = byte / Operand::element_bytes, wanted = first + (Operand::k_major ? row : element);
    const int along = wanted < boxes.last ? wanted : boxes.last;
    const matrix::TensorMap* map = (wanted < boxes.last ? boxes.maps : boxes.last_maps) + part;
    // The tensor map has extent 1 along a batch dimension that the operand is broadcast over.
    const int at[4] = {Operand::k_major ? depth + element : along, Operand::k_major ? along : depth + row,
                       views[part].batch[0] == 0 ? 0 : corner.batch[0],
                       views[part].batch[1] == 0 ? 0 : corner.batch[1]};
    const u32 to = stage + Operand::offset_in_part(part, 0, byte) + row * Operand::panel_bytes;
    if constexpr (Sharers == 1) {
      ptx::tma_load(to, map, at, barrier);
    } else {
      ptx::tma_multicast(to, map, at, barrier, static_cast<u16>(blocks));
    }
  }
}

/// Loads one operand of one output tile by TMA, or does nothing if that operand is gathered.
template <class Tile, class Operand, class Address, int Side>
class BoxLoader {
 public:
  template <class Arguments, class Maps>
  __forceinline__ BoxLoader(const Arguments& args, const Maps& maps, const Corner& corner)
      : boxes_(maps.of + Side, maps.of + Maps::count - (1 + Tile::products) + Side,
               Side == 0 ? args.problem.m : args.problem.n),
        corner_(corner) {
    if constexpr (is_used) corner_ = Address::choose(args, corner);
  }

  __forceinline__ int bytes() const { return is_used ? boxes_.bytes(first()) : 0; }

  template <class Arguments>
  __forceinline__ void load(const Arguments& args, u32 stage, u32 barrier, int depth) const {
    using Place = Cluster<Tile>;
    if constexpr (is_used) {
      load_tile<Operand, box_rows, Side == 0 ? Tile::cluster_n : Tile::cluster_m>(
          stage, barrier, boxes_, &args.views[Side], corner_, first(), depth,
          Side == 0 ? Place::column() : Place::row(), Side == 0 ? Place::row_blocks() : Place::column_blocks());
    }
  }

 private:
  static constexpr bool is_used = Address::load == Load::view;
  static constexpr int box_rows = !is_used ? 8 : Side == 0 ? Tile::a_box_rows : Tile::b_box_rows;
  __forceinline__ int first() const { return Side == 0 ? corner_.row : corner_.column; }

  TrimmedBoxes<Operand, box_rows> boxes_;
  Corner corner_;
};

struct NoGatherer {
  template <class Arguments>
  __forceinline__ void copy(const Arguments& /*args*/, u32 /*stage*/) {}
};

template <class Tile, class Operand, class Address, class Arguments>
__forceinline__ auto make_gatherer(const Arguments& args, const Corner& corner, int first, i64 extent, int depth) {
  if constexpr (Address::load == Load::view) {
    return NoGatherer();
  } else {
    return Gatherer<typename Tile::Element, Operand, Address, 128>(args, ptx::thread_index() % 128, corner.batch, first,
                                                                   static_cast<int>(extent), depth,
                                                                   static_cast<int>(args.problem.k));
  }
}

/// One thread calls this, or if an operand is gathered a warpgroup. Its warps then take turns to issue TMA's loads,
/// which would hold up any one of them.
template <class Tile, class Addresses, class Arguments, class Maps>
__forceinline__ void produce(const Arguments& args, const Maps& maps, int warp) {
  using A = typename Tile::A;
  using B = typename Tile::B;
  using Place = Cluster<Tile>;
  const TileScheduler<Tile, Addresses> scheduler(args.problem);
  Ring<Tile> ring;
  Corner corner = scheduler.corner(Place::index());
  ptx::wait_for_earlier_kernels();
  for (u32 tile = Place::index(); tile < scheduler.count; corner = scheduler.corner(tile += Place::count())) {
    const int depth = scheduler.depth(tile);
    const BoxLoader<Tile, A, typename Addresses::A, 0> a_boxes(args, maps, corner);
    const BoxLoader<Tile, B, typename Addresses::B, 1> b_boxes(args, maps, corner);
    auto a_chunks = make_gatherer<Tile, A, typename Addresses::A>(args, corner, corner.row, args.problem.m, depth);
    auto b_chunks = make_gatherer<Tile, B, typename Addresses::B>(args, corner, corner.column, args.problem.n, depth);
    const int bytes = a_boxes.bytes() + b_boxes.bytes();
#pragma unroll 1
    for (int step = 0; step < scheduler.steps; ++step) {
      ring.wait_until_empty();
      if (!Addresses::gathers || (step % 4 == warp && ptx::elect())) {
        ptx::arrive_expecting(ring.full(), bytes);
        a_boxes.load(args, ring.a(), ring.full(), depth + step * Tile::k);
        b_boxes.load(args, ring.b(), ring.full(), depth + step * Tile::k);
      }
      a_chunks.copy(args, ring.a());
      b_chunks.copy(args, ring.b());
      if constexpr (Addresses::gathers) ptx::arrive_after_copies(ring.full());
      ring.advance();
    }
  }
  // The block must not exit while other blocks of the cluster may still arrive at its barriers, nor a thread while its
  // copies are on their way.
  for (int stage = 0; (Place::sharers > 1 || Addresses::gathers) && stage < Tile::stages; ++stage, ring.advance())
    ring.wait_until_empty();
}

/// Adds the other split-K blocks' accumulators to the first block's, through distributed shared memory. Returns whether
/// this warp has results to store.
template <class Tile, int Strips, int Accumulators>
__forceinline__ bool reduce_split_k(float (&acc)[Strips][Accumulators], bool has_rows) {
  constexpr int threads = 32 * Tile::warps_m * Tile::warps_n;
  constexpr int fours = Strips * Accumulators / 4;
  const auto place = [](int part, int four) {
    return ptx::shared_base() + (((part - 1) * fours + four) * threads + ptx::thread_index()) * 16;
  };
  const int part = Cluster<Tile>::part();
  ptx::sync_cluster();  // The first block's stages are now free to receive the accumulators.
  if (has_rows && part > 0) {
#pragma unroll
    for (int i = 0; i < fours; ++i)
      ptx::store_in_block(place(part, i), 0, &acc[4 * i / Accumulators][4 * i % Accumulators]);
  }
  ptx::sync_cluster();
  if (!has_rows || part > 0) return false;
  for (int other = 1; other < Tile::split; ++other) {
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      const auto four = ptx::shared<Vector<float, 4>>(place(other, i));
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        float& sum = acc[4 * i / Accumulators][4 * i % Accumulators + j];
        sum = add_sums<Tile>(sum, four.at[j]);
      }
    }
  }
  return true;
}

/// A step whose sums are promoted. The warpgroup waits for each strip, while another keeps the tensor cores busy.
/// `issue(partial, strip, first)` multiplies the period that starts there.
template <class Tile, class Queue, class Arguments, int Strips, int Accumulators, class Issue>
__forceinline__ void promote_step(const Arguments& args, const Ring<Tile>& ring, const Corner& corner, int step,
                                  Queue& scales, float (&acc)[Strips][Accumulators], const Issue& issue) {
  constexpr int count = Tile::k / Tile::period * Strips;
  scales.begin_step(args, corner, step);
  ring.wait_until_full();
  repeat<count>([&](auto index) {
    constexpr int i = decltype(index)::value;
    typename Tile::Sum partial[Accumulators];
    issue(partial, i % Strips, i / Strips * Tile::period);
    scales.use(args, corner, step, i, [&](const auto& own) {
      ptx::wait_for_wgmmas<0>();
#pragma unroll
      for (auto& sum : partial) ptx::pin_sum(sum);
      if constexpr (i + 1 == count) Ring<Tile>::release(ring.empty());
      own.add(acc[i % Strips], partial);
    });
  });
}

template <class Tile, class Addresses, class Epilogue, class Arguments, class Store>
__forceinline__ void consume(const Arguments& args, int warp, Store store) {
  using A = typename Tile::A;
  using B = typename Tile::B;
  using Place = Cluster<Tile>;
  constexpr int warps = Tile::warps_m * Tile::warps_n;
  constexpr int strips = Tile::m / Tile::warps_m / 16, columns = Tile::n / Tile::warps_n;
  const int group = Tile::consumer_groups == 1 ? 0 : warp / warps;
  // A warpgroup multiplies 64 rows at once, of which each of its warps gets 16.
  const int row = warp % Tile::warps_m / 4 * strips * 64, column = warp % warps / Tile::warps_m * columns;
  const TileScheduler<Tile, Addresses> scheduler(args.problem);
  Ring<Tile> ring;
  ring.skip(group * scheduler.steps);
  u32 turn_parity = group == 0 ? 1 : 0;

  ptx::wait_for_earlier_kernels();
  for (u32 tile = Place::index() + group * Place::count(); tile < scheduler.count;
       tile += Tile::consumer_groups * Place::count()) {
    const Corner corner = scheduler.corner(tile).moved(row + warp % 4 * 16, column);
    typename Tile::Total totals[strips][columns / 2 * Tile::products];
    if constexpr (Tile::period > 0) {
#pragma unroll
      for (auto& strip : totals) {
#pragma unroll
        for (float& total : strip) total = 0;
      }
    }
#pragma unroll
    for (int strip = 0; strip < strips; ++strip)
      Epilogue::template prefetch<columns>(args, corner.moved(strip * 64, 0));
    if constexpr (Tile::consumer_groups > 1) ptx::wait(Ring<Tile>::turn(group), turn_parity);
    turn_parity ^= 1;
    u32 in_use = 0;
    ScaleQueue<Tile, typename Addresses::Scales, columns, strips> scales(args, corner, scheduler.depth(tile));
#pragma unroll 1
    for (int step = 0; step < scheduler.steps; ++step, ring.advance()) {
      const auto multiply = [&](auto& sums, int strip, int depth, bool adds) {
        ptx::wgmma<typename Tile::Multiplied, columns * Tile::products, A::k_major, B::k_major>(
            sums, make_descriptor<A>(ring.a(), row, strip * 64, depth), make_descriptor<B>(ring.b(), column, 0, depth),
            adds);
      };
      if constexpr (Tile::period > 0) {
        promote_step(args, ring, corner, step, scales, totals, [&](auto& partial, int strip, int first) {
          if constexpr (Addresses::gathers) ptx::publish_shared();
          ptx::begin_wgmmas();
#pragma unroll
          for (int depth = 0; depth < Tile::period; depth += 32) multiply(partial, strip, first + depth, depth > 0);
          ptx::commit_wgmmas();
        });
      } else {
        ring.wait_until_full();
        if constexpr (Addresses::gathers) ptx::publish_shared();
        ptx::begin_wgmmas();
#pragma unroll
        for (int depth = 0; depth < Tile::k * A::element_bytes; depth += 32) {
#pragma unroll
          for (int strip = 0; strip < strips; ++strip) multiply(totals[strip], strip, depth, step > 0 || depth > 0);
        }
        ptx::commit_wgmmas();
        // Wait only for the previous step and release its stage, so that the tensor cores always have work queued.
        ptx::wait_for_wgmmas<(Tile::stages > 1 ? 1 : 0)>();
        if (Tile::stages == 1 || step > 0) Ring<Tile>::release(Tile::stages == 1 ? ring.empty() : in_use);
        in_use = ring.empty();
      }
    }
    if (Tile::consumer_groups > 1 && ptx::thread_index() % 32 == 0)
      ptx::arrive(Ring<Tile>::turn((group + 1) % Tile::consumer_groups));
    if constexpr (Tile::consumer_groups > 1) ring.skip((Tile::consumer_groups - 1) * scheduler.steps);

    float acc[strips][columns / 2 * Tile::products];
    rows::finish_tile<Tile, Epilogue, 64>(args, corner, acc, store, [&] {
      if constexpr (Tile::period == 0) {
        ptx::wait_for_wgmmas<0>();
#pragma unroll
        for (auto& strip : totals) {
#pragma unroll
          for (auto& total : strip) ptx::pin_sum(total);
        }
        if constexpr (Tile::stages > 1) Ring<Tile>::release(in_use);
      }
      hold_in_floats(acc, totals);
      if constexpr (Tile::split > 1) return reduce_split_k<Tile>(acc, corner.row < args.problem.m);
      if (parts::count<Tile>(args.problem) == 1) return true;
      parts::store<Tile, 64>(args.problem, corner, scheduler.part(tile), acc);
      return false;
    });
  }
  store.finish();
}

template <class Tile, class Addresses, class Epilogue, class Arguments, class Maps>
__forceinline__ void run(const Arguments& args, const Maps& maps) {
  constexpr int consumers = Tile::consumer_groups * Tile::warps_m * Tile::warps_n;
  // The shuffle tells the compiler that the index is warp-uniform, so the branches below do not diverge.
  const int warp = static_cast<int>(ptx::shuffle(ptx::thread_index() / 32, 0));
  if (warp == 0 && ptx::elect()) Ring<Tile>::init_barriers(Addresses::gathers ? 1 + 128 : 1);
  if (warp == consumers && ptx::elect()) {
#pragma unroll
    for (const matrix::TensorMap& map : maps.of) ptx::prefetch_map(&map);
  }
  if constexpr (Cluster<Tile>::sharers > 1) {
    ptx::sync_cluster();
  } else {
    ptx::sync_block();
  }

  if (warp >= consumers) {
    if constexpr (Tile::producer_registers > 0) ptx::release_registers<Tile::producer_registers>();
    if (Addresses::gathers || (warp == consumers && ptx::elect()))
      produce<Tile, Addresses>(args, maps, warp - consumers);
    if constexpr (Tile::split > 1) {
      ptx::sync_warp();
      ptx::sync_cluster();  // The two barriers in reduce_split_k count every thread.
      ptx::sync_cluster();
    }
  } else {
    if constexpr (Tile::producer_registers > 0) ptx::claim_registers<Tile::consumer_registers>();
    if constexpr (Tile::store_slots > 0 && Tile::ragged) {
      consume<Tile, Addresses, Epilogue>(args, warp, LineStore<Tile, Epilogue>(Ring<Tile>::staging(), warp));
    } else if constexpr (Tile::store_slots > 0) {
      consume<Tile, Addresses, Epilogue>(args, warp, TmaStore<Tile, Epilogue, Maps>(maps, Ring<Tile>::staging(), warp));
    } else {
      consume<Tile, Addresses, Epilogue>(args, warp, DirectStore<Tile, Epilogue>());
    }
  }
}

}  // namespace weft::wgmma
