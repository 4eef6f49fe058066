#pragma once

#include "ring.cuh"
#include "staged_stores.cuh"

/// The main loop for sm_90a. One producer thread loads tiles by TMA, and teams of consumer warps multiply them by
/// wgmma. One team is the cooperative form. Several take turns, so that one's epilogue runs under another's main loop.
namespace weft::wgmma {

/// The tiles of this block, and its steps along k in each.
template <class Tile>
struct Work {
  TileOrder<Tile::m * Tile::cluster_m, Tile::n * Tile::cluster_n, Tile::group_rows / Tile::cluster_m> order;
  int steps;  ///< The same in every part of a split: TMA gives zeros past the end of k.

  explicit __forceinline__ Work(const matrix::Problem& problem)
      : order(problem), steps(ceil_div(problem.k, Tile::k * Tile::split)) {}

  __forceinline__ Corner corner(u32 index) const {
    return order[index].moved(Cluster<Tile>::row() * Tile::m, Cluster<Tile>::column() * Tile::n);
  }
};

/// The tensor maps of an operand's parts. Along m or n, no box starts past `last`, and those there have maps of their
/// own.
struct Boxes {
  const matrix::TensorMap *maps, *last_maps;
  int last;

  /// TMA gives zeros wherever these pass the edge.
  static __forceinline__ Boxes padded(const matrix::TensorMap* maps) { return {maps, maps, 0x7fffffff}; }
};

/// TMA takes far longer to fill in a row past the edge than to load one, and the sums of such rows are never stored. So
/// the last box has only the rows that exist, and stands in for any beyond it. The rest of its slot keeps what it held.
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

  /// What a step brings of the tile that starts at `first`.
  __forceinline__ int bytes(int first) const {
    const int before = last < first ? 0 : last - first;
    const int trimmed = before < Operand::part_rows ? (Operand::part_rows - before) / BoxRows : 0;
    return Operand::bytes - trimmed * missing_rows * Operand::parts * Operand::part_row_bytes;
  }
};

/// Loads this block's share of an operand's boxes into all the `Sharers` blocks that need them.
template <class Operand, int BoxRows, int Sharers>
__forceinline__ void load_tile(u32 slot, u32 barrier, const Boxes& boxes, const matrix::View* views,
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
    // A map has one matrix along a batch that its operand ignores.
    const int at[4] = {Operand::k_major ? depth + element : along, Operand::k_major ? along : depth + row,
                       views[part].batch[0] == 0 ? 0 : corner.batch[0],
                       views[part].batch[1] == 0 ? 0 : corner.batch[1]};
    const u32 to = slot + Operand::offset_in_part(part, 0, byte) + row * Operand::panel_bytes;
    if constexpr (Sharers == 1) {
      ptx::load_box(to, map, at, barrier);
    } else {
      ptx::multicast_box(to, map, at, barrier, static_cast<u16>(blocks));
    }
  }
}

template <class Tile, class Arguments, class Maps>
__forceinline__ void produce(const Arguments& args, const Maps& maps) {
  using A = typename Tile::A;
  using B = typename Tile::B;
  using Place = Cluster<Tile>;
  const Work<Tile> work(args.problem);
  const matrix::TensorMap* trimmed = maps.of + Maps::count - (1 + Tile::products);
  const TrimmedBoxes<A, Tile::a_box_rows> a(maps.of, trimmed, args.problem.m);
  const TrimmedBoxes<B, Tile::b_box_rows> b(maps.of + 1, trimmed + 1, args.problem.n);
  Ring<Tile> ring;
  Corner corner = work.corner(Place::index());
  ptx::wait_for_earlier_kernels();
  for (u32 tile = Place::index(); tile < work.order.count(); corner = work.corner(tile += Place::count())) {
    const int bytes = a.bytes(corner.row) + b.bytes(corner.column);
#pragma unroll 1
    for (int step = 0; step < work.steps; ++step) {
      const int depth = (Place::part() * work.steps + step) * Tile::k;
      ring.wait_until_empty();
      ptx::arrive_expecting(ring.full(), bytes);
      load_tile<A, Tile::a_box_rows, Tile::cluster_n>(ring.a(), ring.full(), a, &args.views[0], corner, corner.row,
                                                      depth, Place::column(), Place::row_blocks());
      load_tile<B, Tile::b_box_rows, Tile::cluster_m>(ring.b(), ring.full(), b, &args.views[1], corner, corner.column,
                                                      depth, Place::row(), Place::column_blocks());
      ring.advance();
    }
  }
  // The block must live until the others have stopped arriving at its barriers.
  for (int slot = 0; Place::sharers > 1 && slot < Tile::stages; ++slot, ring.advance()) ring.wait_until_empty();
}

/// Tells wgmma where an operand lies, from `first` along m or n and from byte `depth` along k.
template <class Operand>
__forceinline__ u64 describe(u32 slot, int first, int fixed, int depth) {
  constexpr u64 width = Operand::panel_bytes;
  constexpr u64 next_panel = Operand::rows * width, next_8_rows = 8 * width;
  constexpr bool swapped = !Operand::k_major && !Operand::swizzled;
  constexpr u64 mode = !Operand::swizzled ? 0 : width == 128 ? 1 : width == 64 ? 2 : 3;
  constexpr u64 layout =
      (swapped ? next_8_rows : next_panel) / 16 << 16 | (swapped ? next_panel : next_8_rows) / 16 << 32 | mode << 62;
  // These rows are multiples of 8 and start at their panel's edge or in row 0, so the swizzle does not move them.
  constexpr int pitch = Operand::k_major ? width : Operand::rows * Operand::element_bytes;
  const u32 deeper = Operand::k_major ? Operand::offset(0, depth) : depth / Operand::element_bytes * width;
  const u32 low = static_cast<u32>(layout) + (slot + first * pitch) % (1U << 18) / 16 + (fixed * pitch + deeper) / 16;
  return (layout >> 32 << 32) | low;
}

/// Adds the sums of a split's other blocks to those of the first. Returns whether this is the first.
template <class Tile, int Strips, int Sums>
__forceinline__ bool gather_parts(float (&sums)[Strips][Sums], bool has_rows) {
  constexpr int threads = 32 * Tile::warps_m * Tile::warps_n;
  constexpr int fours = Strips * Sums / 4;
  const auto place = [](int part, int four) {
    return ptx::shared_base() + (((part - 1) * fours + four) * threads + ptx::thread_index()) * 16;
  };
  const int part = Cluster<Tile>::part();
  ptx::sync_cluster();  // The first block's ring is now free to hold them.
  if (has_rows && part > 0) {
#pragma unroll
    for (int i = 0; i < fours; ++i) ptx::store_in_block(place(part, i), 0, &sums[4 * i / Sums][4 * i % Sums]);
  }
  ptx::sync_cluster();
  if (!has_rows || part > 0) return false;
  for (int other = 1; other < Tile::split; ++other) {
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      const auto four = ptx::shared<Vector<float, 4>>(place(other, i));
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[4 * i / Sums][4 * i % Sums + j] += four.at[j];
    }
  }
  return true;
}

template <class Tile, class Epilogue, class Arguments, class Store>
__forceinline__ void consume(const Arguments& args, int warp, Store store) {
  using A = typename Tile::A;
  using B = typename Tile::B;
  using Place = Cluster<Tile>;
  constexpr int warps = Tile::warps_m * Tile::warps_n;
  constexpr int strips = Tile::m / Tile::warps_m / 16, columns = Tile::n / Tile::warps_n;
  const int team = Tile::teams == 1 ? 0 : warp / warps;
  // A warpgroup multiplies 64 rows at once, of which each of its warps gets 16.
  const int row = warp % Tile::warps_m / 4 * strips * 64, column = warp % warps / Tile::warps_m * columns;
  const Work<Tile> work(args.problem);
  Ring<Tile> ring;
  ring.skip(team * work.steps);
  u32 turn_parity = team == 0 ? 1 : 0;

  ptx::wait_for_earlier_kernels();
  for (u32 tile = Place::index() + team * Place::count(); tile < work.order.count();
       tile += Tile::teams * Place::count()) {
    const Corner corner = work.corner(tile).moved(row + warp % 4 * 16, column);
    float sums[strips][columns / 2 * Tile::products];
    if constexpr (Tile::teams > 1) ptx::wait(Ring<Tile>::turn(team), turn_parity);
    turn_parity ^= 1;
    u32 in_use = 0;
#pragma unroll 1
    for (int step = 0; step < work.steps; ++step) {
      ring.wait_until_full();
      ptx::begin_wgmmas();
#pragma unroll
      for (int depth = 0; depth < Tile::k * A::element_bytes; depth += 32) {
#pragma unroll
        for (int strip = 0; strip < strips; ++strip) {
          ptx::wgmma<typename Tile::Element, columns * Tile::products, A::k_major, B::k_major>(
              sums[strip], describe<A>(ring.a(), row, strip * 64, depth), describe<B>(ring.b(), column, 0, depth),
              step > 0 || depth > 0);
        }
      }
      ptx::commit_wgmmas();
      // The tensor cores always have this step queued while the last one's slot is given back.
      ptx::wait_for_wgmmas<(Tile::stages > 1 ? 1 : 0)>();
      if (Tile::stages == 1 || step > 0) Ring<Tile>::release(Tile::stages == 1 ? ring.empty() : in_use);
      in_use = ring.empty();
      ring.advance();
    }
    if (Tile::teams > 1 && ptx::thread_index() % 32 == 0) ptx::arrive(Ring<Tile>::turn((team + 1) % Tile::teams));
    if constexpr (Tile::teams > 1) ring.skip((Tile::teams - 1) * work.steps);

    finish_strips<Tile, Epilogue, 64>(args, corner, sums, store, [&] {
      ptx::wait_for_wgmmas<0>();
#pragma unroll
      for (auto& strip : sums) {
#pragma unroll
        for (float& sum : strip) ptx::pin(sum);
      }
      if constexpr (Tile::stages > 1) Ring<Tile>::release(in_use);
      if constexpr (Tile::split > 1) return gather_parts<Tile>(sums, corner.row < args.problem.m);
      return true;
    });
  }
  store.finish();
}

template <class Tile, class Epilogue, class Arguments, class Maps>
__forceinline__ void run(const Arguments& args, const Maps& maps) {
  constexpr int consumers = Tile::teams * Tile::warps_m * Tile::warps_n;
  // The shuffle shows the compiler that a whole warp takes each branch.
  const int warp = static_cast<int>(ptx::shuffle(ptx::thread_index() / 32, 0));
  if (warp == 0 && ptx::elect()) Ring<Tile>::init_barriers();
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
    if (warp == consumers && ptx::elect()) produce<Tile>(args, maps);
    if constexpr (Tile::split > 1) {
      ptx::sync_warp();
      ptx::sync_cluster();  // The two barriers of gather_parts count every thread.
      ptx::sync_cluster();
    }
  } else {
    if constexpr (Tile::producer_registers > 0) ptx::claim_registers<Tile::consumer_registers>();
    if constexpr (Tile::store_slots > 0) {
      consume<Tile, Epilogue>(args, warp, TmaStore<Tile, Epilogue, Maps>(maps, Ring<Tile>::staging(), warp));
    } else {
      consume<Tile, Epilogue>(args, warp, DirectStore<Tile, Epilogue>());
    }
  }
}

}  // namespace weft::wgmma
