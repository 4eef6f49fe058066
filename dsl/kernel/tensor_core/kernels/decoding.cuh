#pragma once

#include "decoding_operands.cuh"
#include "parts.cuh"
#include "ring.cuh"
#include "rows.cuh"

/// The main loop for a product whose b is computed from stored integers. Each thread loads its own integers,
/// several steps ahead, and decodes them into fragments. wgmma takes only its first operand from registers,
/// and a often has few rows, so the warps compute the transposed tile. It is turned round in shared memory at the end.
///
/// A sum may take its terms in any order. So each of the four lanes that share a column has a run of 32 adjacent values
/// of k, which it can load as vectors, and a is permuted to match.
///
/// The emitter describes b by a struct:
///
/// - `line(args, index, batch)` gives all that depends only on the index along n.
/// - `locate(args, line, run, batch, addresses)` gives the `pieces` that a run loads. They have `piece_bytes(i)` each.
/// - `decode(args, line, index, run, batch, words, eighth, pairs)` turns their words into eight values for each
///   product. A register holds two of those that are `distance` apart, as suits the order of their bits.
namespace weft::decoding {

/// A warp's transposed sums: for each strip of 16 columns and each product, the accumulators of all the rows.
template <class Tile>
using Sums = float[Tile::n / 16 / Tile::warps_n][Tile::products][Tile::m / 2];

/// The fragments of two eighths of a step, of which wgmma may still be reading one.
template <class Tile>
using Decoded = u32[2][2][Tile::n / 16 / Tile::warps_n * Tile::products][4];

/// Adds one step. `decode(line, eighth, pairs)` decodes for one of this lane's columns, of which each strip has two.
/// `a` is a tile in shared memory, or a function that gives the fragments of an eighth.
template <class Tile, class A, class Decode>
__forceinline__ void multiply(Sums<Tile>& sums, Decoded<Tile>& decoded, const A& a, const Decode& decode) {
  using Element = typename Tile::Element;
  constexpr int strips = Tile::n / 16 / Tile::warps_n, fragments = strips * Tile::products;
  repeat<4>([&](auto index) {
    constexpr int eighth = decltype(index)::value;
#pragma unroll
    for (int line = 0; line < 2 * strips; ++line) {
      u32 pairs[Tile::products][4];
      decode(line, index, pairs);
#pragma unroll
      for (int i = 0; i < 4 * Tile::products; ++i)
        decoded[eighth % 2][i / 2 % 2][line / 2 * Tile::products + i / 4][i % 2 * 2 + line % 2] = pairs[i / 4][i % 4];
    }
    if constexpr (Tile::uses_wgmma) {
#pragma unroll
      for (int i = 0; i < 8 * fragments; ++i) ptx::pin(decoded[eighth % 2][i / 4 % 2][i / 8][i % 4]);
      ptx::begin_wgmmas();
#pragma unroll
      for (int i = 0; i < 2 * fragments; ++i) {
        const int half = i / fragments, fragment = i % fragments;
        ptx::wgmma_from_registers<Element, Tile::m, /*BKMajor=*/true>(
            sums[fragment / Tile::products][fragment % Tile::products], decoded[eighth % 2][half][fragment],
            wgmma::make_descriptor<typename Tile::A>(a, 0, 0, 64 * eighth + 32 * half), true);
      }
      ptx::commit_wgmmas();
      ptx::wait_for_wgmmas<1>();
    } else {
      const u32 lane = ptx::thread_index() % 32;
#pragma unroll
      for (int block = 0; block < Tile::m / 8; ++block) {
        u32 rows[4];
        if constexpr (same_type<A, u32>) {
          ptx::load_matrices<false>(rows, a + Tile::A::offset(lane % 8, 64 * eighth + lane / 8 * 16, 8 * block));
        } else {
          a(eighth, rows);
        }
#pragma unroll
        for (int i = 0; i < 2 * fragments; ++i) {
          const int half = i / fragments, fragment = i % fragments;
          ptx::mma<Element>(&sums[fragment / Tile::products][fragment % Tile::products][4 * block],
                            decoded[eighth % 2][half][fragment], rows + 2 * half);
        }
      }
    }
  });
}

/// The tile as the epilogue sees it, in pieces of 16 rows that the warps take in turn.
template <class Tile>
struct Pieces : Tile {
  static constexpr int warps_n = Tile::n / Tile::store_columns;
};

/// Turns the sums round, adds those of the warps that have divided k, and runs the epilogue.
template <class Tile, class Epilogue, class Arguments>
__forceinline__ void finish(const Arguments& args, const Corner& corner, int part, Sums<Tile>& sums) {
  constexpr int strips = Tile::n / 16 / Tile::warps_n, width = Tile::store_columns, across = Tile::n / width;
  const u32 warp = ptx::thread_index() / 32, lane = ptx::thread_index() % 32;
  const auto place = [](int group, int row, int product, int column) {
    return ptx::shared_base() +
           ((group * Tile::m + row) * (Tile::n * Tile::products + 4) + product * Tile::n + column) * 4;
  };
  ptx::sync_block();
#pragma unroll
  for (int i = 0; i < strips * Tile::products * Tile::m / 2; ++i) {
    const int own = i % (Tile::m / 2), product = i / (Tile::m / 2) % Tile::products,
              strip = i / (Tile::m / 2) / Tile::products;
    ptx::pin(sums[strip][product][own]);
    ptx::shared<float>(place(warp / Tile::warps_n, own / 4 * 8 + lane % 4 * 2 + own % 2, product,
                             (warp % Tile::warps_n * strips + strip) * 16 + own / 2 % 2 * 8 + lane / 4)) =
        sums[strip][product][own];
  }
  ptx::sync_block();

#pragma unroll 1
  for (int piece = warp; piece < round_up(Tile::m, 16) / 16 * across; piece += Tile::warps_n * Tile::warps_k) {
    const int row = piece / across * 16, column = piece % across * width;
    const Corner start = corner.moved(row, column);
    if (start.row >= args.problem.m) break;
    float acc[1][width / 2 * Tile::products] = {};
    DirectStore<Pieces<Tile>, Epilogue> store;
    rows::finish_tile<Pieces<Tile>, Epilogue, 16>(args, start, acc, store, [&] {
#pragma unroll
      for (int i = 0; i < Tile::warps_k * width / 4 * Tile::products; ++i) {
        const int pair = i / Tile::warps_k, inside = pair % (width / 4);
        if (inside % 2 * 8 >= Tile::m) continue;
        const auto two =
            ptx::shared<Vector<float, 2>>(place(i % Tile::warps_k, row + inside % 2 * 8 + lane / 4, pair / (width / 4),
                                                column + inside / 2 * 8 + lane % 4 * 2));
        acc[0][2 * pair] += two.at[0];
        acc[0][2 * pair + 1] += two.at[1];
      }
      if (parts::count<Tile>(args.problem) == 1) return true;
      parts::store<Tile, 16>(args.problem, start, part, acc);
      return false;
    });
  }
}

/// Adds the steps from `first_step` to `end`. Each step's part of b waits in registers for `Tile::stages` steps.
template <class Tile, class Address, class Decoder, class Arguments>
__forceinline__ void add_steps(const Arguments& args, const Corner& corner,
                               const OwnColumns<Tile, Decoder, Arguments>& b, int first_step, int end,
                               Sums<Tile>& sums) {
  constexpr bool is_staged = Tile::a_slots > 0;
  using Staged = Stager<Tile, Address, Decoder::distance>;
  Either<is_staged, Staged, OwnRow<Tile, Address, Decoder::distance>> rows(args, corner, first_step, end);
  typename Staged::Chunks chunks[Tile::stages];
  Fetched<Decoder> fetched[Tile::stages][Tile::n / 8 / Tile::warps_n];
#pragma unroll
  for (int stage = 0; stage < Tile::stages; ++stage) {
    b.load(first_step + stage, fetched[stage]);
    if constexpr (is_staged) rows.load(args, chunks[stage]);
  }
  const u32 own_part = ptx::shuffle(ptx::thread_index() / 32, 0) / Tile::warps_n * Tile::m * warp_depth * 2;
  Decoded<Tile> decoded;
  StageCycle<Tile::a_slots, Tile::A::stage_bytes> tiles{ptx::shared_base()};
#pragma unroll 1
  for (int first = first_step; first < end; first += Tile::stages) {
    repeat<Tile::stages>([&](auto index) {
      constexpr int stage = decltype(index)::value;
      const int step = first + stage;
      if (step >= end) return;
      if constexpr (!is_staged) {
        const auto take = [&](int eighth, u32(&pairs)[4]) { rows.take(args, eighth, pairs); };
        multiply<Tile>(sums, decoded, take, b.decoder(step, fetched[stage]));
      } else {
        // There are enough tiles that the barrier of one step also frees the tile of the next.
        const u32 tile = tiles.next();
        rows.store(tile, chunks[stage]);
        if constexpr (Tile::uses_wgmma) ptx::publish_shared();
        rows.load(args, chunks[stage]);
        ptx::sync_block();
        multiply<Tile>(sums, decoded, tile + own_part, b.decoder(step, fetched[stage]));
      }
      if (is_staged || step + Tile::stages < end) b.load(step + Tile::stages, fetched[stage]);
    });
  }
  if constexpr (Tile::uses_wgmma) ptx::wait_for_wgmmas<0>();
}

template <class Tile, class Addresses, class Epilogue, class Arguments>
__forceinline__ void run(const Arguments& args) {
  using Decoder = typename Addresses::B;
  const TileOrder<Tile::m, Tile::n, Tile::group_rows> order(args.problem);
  const u32 part = parts::count<Tile>(args.problem) > 1 ? ptx::block_index() / order.count() : 0;
  const Corner corner = order[ptx::block_index() - part * order.count()];
  const int all_steps = ceil_div(args.problem.k, Tile::k),
            share = ceil_div(all_steps, parts::count<Tile>(args.problem));
  const int first_step = static_cast<int>(part) * share, end = at_most(first_step + share, all_steps);

  if constexpr (Decoder::reads_indices) ptx::wait_for_earlier_kernels();
  const OwnColumns<Tile, Decoder, Arguments> b(args, corner, end);
  if constexpr (!Decoder::reads_indices) ptx::wait_for_earlier_kernels();
  Sums<Tile> sums = {};
  add_steps<Tile, typename Addresses::A>(args, corner, b, first_step, end, sums);
  finish<Tile, Epilogue>(args, corner, part, sums);
}

}  // namespace weft::decoding
