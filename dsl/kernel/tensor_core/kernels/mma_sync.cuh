#pragma once

#include "async_copy.cuh"
#include "parts.cuh"
#include "promotion.cuh"
#include "rows.cuh"
#include "staged_stores.cuh"

/// The multistage GEMM main loop for sm_80 and later. A block computes one output tile. At each step along k, all its
/// warps copy tiles of a and b into shared memory with cp.async, and multiply tiles that were copied earlier with
/// mma.sync. Each operand has a circular buffer of slots. The schedule gives each of the loop's three statements (copy
/// a, copy b, multiply) a pipeline stage and a rank, from which `Pipeline` derives the waits and barriers.
namespace weft::mma_sync {

/// Loads mma.sync fragments from a warp's part of an operand tile, which is `Extent` long from `first` along m or n.
/// Each load reads four blocks of 8 rows by 16 bytes, two along m or n by two along k. They make one fragment of a, or
/// two fragments of b if `IsB`.
template <class Operand, int Extent, bool IsB>
class Fragments {
 public:
  explicit __forceinline__ Fragments(u32 first) : first_(first), own_(own_offset(0, false)) { ptx::pin(own_); }

  /// Loads at `along` in the warp's part and at byte `depth` along k. If `single`, only one block along n exists, and
  /// it is loaded twice.
  __forceinline__ void load(u32 (&to)[4], u32 tile, int along, int depth, bool single = false) const {
    if constexpr (by_ldmatrix) {
      ptx::load_matrices<!Operand::k_major>(to, tile + offset(along, depth, single));
    } else {
#pragma unroll
      for (u32 block = 0; block < 4; ++block) {
        to[block] = ptx::shared<u32>(tile + offset(along + (single ? 0 : ahead(block)), depth + deeper(block), false));
      }
    }
    if constexpr (size == 4) {
#pragma unroll
      for (u32& value : to) value = ptx::round_to_tf32(value);
    }
  }

 private:
  static constexpr int size = Operand::element_bytes;
  /// ldmatrix cannot transpose 32-bit elements.
  static constexpr bool by_ldmatrix = Operand::k_major || size == 2;
  /// Whether a lane's byte offset in a row shares no bits with the constants added to it, so that XOR can do the sum.
  static constexpr bool bits_apart = Operand::swizzled && (Operand::k_major || (Extent & (Extent - 1)) == 0);

  static __forceinline__ u32 ahead(u32 block) { return 8 * (IsB ? block / 2 : block % 2); }
  static __forceinline__ u32 deeper(u32 block) { return 16 * (IsB ? block % 2 : block / 2); }

  __forceinline__ u32 own_offset(int along, bool single, int depth = 0) const {
    const u32 lane = ptx::thread_index() % 32;
    const u32 place = first_ + along + (!by_ldmatrix ? lane / 4 : single ? 0 : ahead(lane / 8));
    const u32 byte = depth + (by_ldmatrix ? deeper(lane / 8) : 0);
    return Operand::k_major ? Operand::offset(place + lane % 8, byte)
                            : Operand::offset(byte / size + lane % (16 / size), place * size);
  }

  /// The swizzle is an XOR, so a constant offset within a panel costs one instruction, and any other costs none.
  __forceinline__ u32 offset(int along, int depth, bool single) const {
    if (!bits_apart || single) return own_offset(along, single, depth);
    const u32 move = Operand::k_major ? Operand::offset(along, depth) : Operand::offset(depth / size, along * size);
    return (own_ ^ move % Operand::panel_bytes) + move / Operand::panel_bytes * Operand::panel_bytes;
  }

  u32 first_, own_;
};

/// Adds the product of `Count` values of k, from `First` in the step, to a warp's accumulators.
template <class Tile, int First, int Count, class Sum, int Strips, int Accumulators, class AFragments, class BFragments>
__forceinline__ void multiply(Sum (&acc)[Strips][Accumulators], const AFragments& of_a, u32 a_tile,
                              const BFragments& of_b, u32 b_tile) {
  using Element = typename Tile::Element;
  constexpr int blocks = Accumulators / 4 / Tile::products;
#pragma unroll
  for (int depth = First * sizeof(Element); depth < (First + Count) * sizeof(Element); depth += 32) {
    u32 a[Strips][4];
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) of_a.load(a[strip], a_tile, strip * 16, depth);
#pragma unroll
    for (int product = 0; product < Tile::products; ++product) {
#pragma unroll
      for (int block = 0; block < blocks; block += 2) {
        u32 b[4];
        const bool single = block + 1 == blocks;
        of_b.load(b, b_tile + Tile::B::offset_in_part(product, 0, 0), block * 8, depth, single);
#pragma unroll
        for (int strip = 0; strip < Strips; ++strip) {
          Sum* four = &acc[strip][(product * blocks + block) * 4];
          ptx::mma<typename Tile::Multiplied>(four, a[strip], b);
          if (!single) ptx::mma<typename Tile::Multiplied>(four + 4, a[strip], b + 2);
        }
      }
    }
  }
}

/// Derives the waits and barriers from the statements' stages and ranks. Each copy commits a cp.async group at every
/// step, even past the end of k, so that the wait count is a constant.
template <class Tile>
struct Pipeline {
  static constexpr int a_lag = Tile::multiply.stage - Tile::copy_a.stage;
  static constexpr int b_lag = Tile::multiply.stage - Tile::copy_b.stage;
  static constexpr int copies_before_multiply = Tile::multiply.rank;
  /// Whether both operands were requested in earlier iterations, so that the wait can come before this one's copies.
  static constexpr bool waits_first = a_lag > 0 && b_lag > 0;
  /// A slot needs a barrier between its readers and its next writer. If this is false, the next wait provides one.
  static constexpr bool syncs_after_multiply = !waits_first || copies_before_multiply < 2;

  // after_a and after_b count the groups committed after the copy that the multiply needs. They may stay in flight.
  static constexpr int committed = waits_first ? 0 : copies_before_multiply;
  static constexpr int after_a = 2 * a_lag + committed - (Tile::copy_a.rank < Tile::copy_b.rank ? 1 : 2);
  static constexpr int after_b = 2 * b_lag + committed - (Tile::copy_b.rank < Tile::copy_a.rank ? 1 : 2);

  static __forceinline__ void wait() {
    ptx::wait_for_copies<(after_a < after_b ? after_a : after_b)>();
    ptx::sync_block();
  }
};

/// When a statement of the loop body runs: `stage` iterations late, and at position `rank` within the iteration.
struct Statement {
  int stage, rank;
};

template <class Tile, class Addresses, class Epilogue, class Arguments>
__forceinline__ void run(const Arguments& args) {
  using A = typename Tile::A;
  using B = typename Tile::B;
  constexpr int warp_rows = Tile::m / Tile::warps_m, warp_columns = Tile::n / Tile::warps_n;
  const int warp = ptx::thread_index() / 32;
  const int row = warp % Tile::warps_m * warp_rows, column = warp / Tile::warps_m * warp_columns;
  const TileOrder<Tile::m, Tile::n, Tile::group_rows, Addresses::B::is_chosen> order(args.problem);
  const u32 part = parts::count<Tile>(args.problem) > 1 ? ptx::block_index() / order.count() : 0;
  const Corner corner = order[ptx::block_index() - part * order.count()];
  const int m = static_cast<int>(args.problem.m), n = static_cast<int>(args.problem.n);
  const u32 steps = ceil_div(ceil_div(args.problem.k, Tile::k), parts::count<Tile>(args.problem));
  const int depth = static_cast<int>(part * steps * Tile::k);
  const u32 base = ptx::shared_base();
  StageCycle<Tile::a_slots, A::stage_bytes> a_written{base}, a_read{base};
  StageCycle<Tile::b_slots, B::stage_bytes> b_written{base + Tile::a_slots * A::stage_bytes}, b_read = b_written;
  if constexpr (Addresses::reads_indices) ptx::wait_for_earlier_kernels();
  auto a_copier = make_loader<Tile, A, typename Addresses::A>(args, &args.views[0], corner, corner.row, m, depth);
  auto b_copier = make_loader<Tile, B, typename Addresses::B>(args, &args.views[1], corner, corner.column, n, depth);
  const Fragments<A, warp_rows, false> of_a(row);
  const Fragments<B, warp_columns, true> of_b(column);
  constexpr int strips = warp_rows / 16, accumulators = warp_columns / 2 * Tile::products;
  typename Tile::Total totals[strips][accumulators] = {};

  if constexpr (!Addresses::reads_indices) ptx::wait_for_earlier_kernels();
#pragma unroll
  for (int strip = 0; strip < warp_rows; strip += 16)
    Epilogue::template prefetch<warp_columns>(args, corner.moved(row + strip, column));
#pragma unroll 1
  for (u32 time = 0; time < steps + Tile::multiply.stage; ++time) {
    if constexpr (Pipeline<Tile>::waits_first) Pipeline<Tile>::wait();
#pragma unroll
    for (int rank = 0; rank < 3; ++rank) {
      // Before a statement's first step the unsigned difference wraps around, so one comparison tests both ends.
      if (rank == Tile::copy_a.rank) {
        if (time - Tile::copy_a.stage < steps) a_copier.copy(args, a_written.next());
        ptx::commit_copies();
      } else if (rank == Tile::copy_b.rank) {
        if (time - Tile::copy_b.stage < steps) b_copier.copy(args, b_written.next());
        ptx::commit_copies();
      } else if (time - Tile::multiply.stage < steps) {
        if constexpr (!Pipeline<Tile>::waits_first) Pipeline<Tile>::wait();
        const u32 a_tile = a_read.next(), b_tile = b_read.next();
        if constexpr (Tile::period > 0) {
          repeat<Tile::k / Tile::period>([&](auto index) {
            constexpr int first = decltype(index)::value * Tile::period;
            typename Tile::Sum partial[strips][accumulators] = {};
            multiply<Tile, first, Tile::period>(partial, of_a, a_tile, of_b, b_tile);
#pragma unroll
            for (int strip = 0; strip < strips; ++strip) {
              Promotion<Tile, typename Addresses::Scales, warp_columns>(
                  args, corner.moved(row + 16 * strip, column), depth + (time - Tile::multiply.stage) * Tile::k + first)
                  .add(totals[strip], partial[strip]);
            }
          });
        } else {
          multiply<Tile, 0, Tile::k>(totals, of_a, a_tile, of_b, b_tile);
        }
        if constexpr (Pipeline<Tile>::syncs_after_multiply) ptx::sync_block();
      }
    }
  }
  float acc[strips][accumulators];
  hold_in_floats(acc, totals);
  if (parts::count<Tile>(args.problem) > 1)
    return parts::store<Tile, 16>(args.problem, corner.moved(row, column), part, acc);
  if constexpr (Tile::store_columns > 0) {
    LineStore<Tile, Epilogue> store(base, warp);
    rows::finish_tile<Tile, Epilogue, 16>(args, corner.moved(row, column), acc, store, [] {
      ptx::sync_block();  // The operands' slots are now free to hold results.
      return true;
    });
  } else {
    DirectStore<Tile, Epilogue> store;
    rows::finish_tile<Tile, Epilogue, 16>(args, corner.moved(row, column), acc, store, [] { return true; });
  }
}

}  // namespace weft::mma_sync
