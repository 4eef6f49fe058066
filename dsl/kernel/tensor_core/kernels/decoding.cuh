#pragma once

#include "parts.cuh"
#include "ring.cuh"
#include "rows.cuh"

/// The main loop for a product whose b is computed from stored integers. Each thread loads its integers straight into
/// registers, several steps ahead, and decodes them into fragments. wgmma takes only its first operand from registers,
/// and a often has few rows, so the warps compute the transposed tile. It is turned round in shared memory at the end.
///
/// A sum may take its terms in any order. So each of the four lanes that share a column has a run of 32 adjacent values
/// of k, which it can load as vectors, and the tile of a is permuted to match as it is staged in shared memory.
///
/// The emitter describes b by a struct:
///
/// - `line(args, index, batch)` gives all that depends only on the index along n.
/// - `locate(args, line, run, batch, addresses)` gives the `pieces` that a run loads. They have `piece_bytes(i)` each.
/// - `decode(args, line, index, run, batch, words, eighth, pairs)` turns their words into eight values for each
/// product.
///   A register holds two of those that are `distance` apart, as suits the order of their bits.
namespace weft::decoding {

inline constexpr int run_length = 32;
inline constexpr int warp_depth = 4 * run_length;  ///< The values of k that a warp takes in each step.

template <class Decoder>
constexpr int first_word(int piece) {
  return piece == 0 ? 0 : first_word<Decoder>(piece - 1) + (Decoder::piece_bytes(piece - 1) + 3) / 4;
}

/// What one run of one column has loaded.
template <class Decoder>
struct Fetched {
  static constexpr int count = first_word<Decoder>(Decoder::pieces);
  u32 words[count > 0 ? count : 1];

  template <class Arguments, class Visit>
  static __forceinline__ void for_each_piece(const Arguments& args, const typename Decoder::Line& line, int run,
                                             const int (&batch)[2], const Visit& visit) {
    u64 addresses[Decoder::pieces + 1];
    Decoder::locate(args, line, run, batch, addresses);
    repeat<Decoder::pieces>([&](auto piece) { visit(piece, addresses[decltype(piece)::value]); });
  }

  template <class Arguments>
  __forceinline__ void load(const Arguments& args, const typename Decoder::Line& line, int run, const int (&batch)[2]) {
    for_each_piece(args, line, run, batch, [&](auto index, u64 address) {
      constexpr int piece = decltype(index)::value, first = first_word<Decoder>(piece);
      ptx::load_ahead<Decoder::piece_bytes(piece)>(&words[first], address);
    });
  }
};

/// Takes the tiles of a through registers into shared memory. In each pass a warp has 4 rows by 8 chunks, which it
/// stores with no bank conflict.
template <class Tile, class Address, int Distance>
class Stager {
  static constexpr int warps = Tile::warps_n * Tile::warps_k;
  /// A warp's chunks are half of each of four runs. A lone warp takes both halves in turn.
  static constexpr int halves = warps == 1 ? 2 : 1, warps_across = gcd(Tile::k / 64, warps);
  static constexpr int patch_rows = warps / warps_across * 4, pass_depth = 64 * warps_across * halves;
  static constexpr int down = round_up(Tile::m, patch_rows) / patch_rows, across = Tile::k / 64 / warps_across;
  static_assert(patch_rows == 4 || patch_rows % 8 == 0, "a pass must move the swizzle by an XOR");

 public:
  struct Chunks {
    u32 words[down * across][4];
  };

  /// The tiles cover k from `first` to `end`.
  template <class Arguments>
  __forceinline__ Stager(const Arguments& args, const Corner& corner, int first, int end)
      : rows_(at_most(Tile::m, args.problem.m - corner.row)), batch_{corner.batch[0], corner.batch[1]} {
    const u32 thread = ptx::thread_index(), half = thread / 32 % warps_across;
    const int row = thread / 32 / warps_across * 4 + thread % 32 / 8;
    const u32 run = thread / 2 % 4, eighth = half % 2 * 2 + thread % 2;
    depth_ = first + half / 2 * warp_depth + run * run_length + eighth * 8;
    end_ = end;
    rows_left_ = rows_ - row;
    to_ = Tile::A::offset(row, half / 2 * warp_depth * 2 + eighth * 64 + run * 4);
    ptx::pin(to_);
    ptx::pin(rows_left_);
    if constexpr (Address::load == Load::view) {
      const matrix::View& view = args.views[0];
      from_ = view.address +
              (batch_offset(view, Address::choose(args, corner).batch) + (corner.row + row) * view.row + depth_) * 2;
    } else {
#pragma unroll
      for (int i = 0; i < down; ++i)
        lines_[i] = Address::line(args, at_most(corner.row + row + i * patch_rows, args.problem.m - 1), batch_);
    }
  }

  /// Starts to load the next tile. What lies outside the matrix becomes zero.
  template <class Arguments>
  __forceinline__ void load(const Arguments& args, Chunks& chunks) {
#pragma unroll
    for (int i = 0; i < down * across; ++i) {
      const int row = i / across * patch_rows, deeper = i % across / halves * pass_depth + i % halves * 16;
      Source source{from_ + (row * args.views[0].row + deeper) * 2, row < rows_left_ && depth_ + deeper < end_};
      if constexpr (Address::load != Load::view) {
        if (source.exists)
          source = Address::locate(args, lines_[i / across], Address::step(args, depth_ + deeper, batch_));
      }
      ptx::load_ahead_if(chunks.words[i], source.address, source.exists);
    }
    from_ += Tile::k * 2;
    depth_ += Tile::k;
  }

  /// Rows that do not exist may keep stale data, since their results are never stored.
  __forceinline__ void store(u32 tile, const Chunks& chunks) const {
#pragma unroll
    for (int i = 0; i < down * across; ++i) {
      const int row = i / across * patch_rows, byte = i % across / halves * pass_depth * 2 + i % halves * 128;
      if (row + patch_rows > Tile::m ? row >= rows_left_ : across > 1 && row >= rows_) break;
      const u32(&words)[4] = chunks.words[i];
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        const int first = pair / Distance * 2 * Distance + pair % Distance, second = first + Distance;
        // The swizzle is an XOR.
        ptx::shared<u32>(tile + (to_ ^ (pair ^ row % 8) * 16) + byte / 128 * Tile::m * 128 + row * 128) =
            Distance == 1 ? words[pair]
                          : ptx::permute(words[first / 2], words[second / 2], first % 2 == 0 ? 0x5410 : 0x7632);
      }
    }
  }

 private:
  typename Address::Line lines_[down];
  u64 from_ = 0;
  u32 to_;
  int rows_, rows_left_, depth_, end_;
  int batch_[2];
};

/// A warp's transposed sums: for each strip of 16 columns and each product, the accumulators of all the rows.
template <class Tile>
using Sums = float[Tile::n / 16 / Tile::warps_n][Tile::products][Tile::m / 2];

/// The fragments of two eighths of a step, of which wgmma may still be reading one.
template <class Tile>
using Decoded = u32[2][2][Tile::n / 16 / Tile::warps_n * Tile::products][4];

/// Adds one step. `decode(line, eighth, pairs)` decodes for one of this lane's columns, of which each strip has two.
template <class Tile, class Decode>
__forceinline__ void multiply(Sums<Tile>& sums, Decoded<Tile>& decoded, u32 tile, const Decode& decode) {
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
            wgmma::make_descriptor<typename Tile::A>(tile, 0, 0, 64 * eighth + 32 * half), true);
      }
      ptx::commit_wgmmas();
      ptx::wait_for_wgmmas<1>();
    } else {
      const u32 lane = ptx::thread_index() % 32;
#pragma unroll
      for (int block = 0; block < Tile::m / 8; ++block) {
        u32 rows[4];
        ptx::load_matrices<false>(rows, tile + Tile::A::offset(lane % 8, 64 * eighth + lane / 8 * 16, 8 * block));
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
  if constexpr (Tile::uses_wgmma) ptx::wait_for_wgmmas<0>();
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

template <class Tile, class Addresses, class Epilogue, class Arguments>
__forceinline__ void run(const Arguments& args) {
  using Decoder = typename Addresses::B;
  using Rows = Stager<Tile, typename Addresses::A, Decoder::distance>;
  constexpr int lines = Tile::n / 8 / Tile::warps_n;
  const u32 warp = ptx::shuffle(ptx::thread_index() / 32, 0), lane = ptx::thread_index() % 32;
  const TileOrder<Tile::m, Tile::n, Tile::group_rows> order(args.problem);
  const u32 part = parts::count<Tile>(args.problem) > 1 ? ptx::block_index() / order.count() : 0;
  const Corner corner = order[ptx::block_index() - part * order.count()];
  const int all_steps = ceil_div(args.problem.k, Tile::k),
            share = ceil_div(all_steps, parts::count<Tile>(args.problem));
  const int first_step = static_cast<int>(part) * share, end = at_most(first_step + share, all_steps);

  const auto column_of = [&](int line) {
    return at_most(corner.column + (warp % Tile::warps_n * lines + line) * 8 + lane / 4, args.problem.n - 1);
  };
  // Past the end of k a lane repeats the last run, which meets the zeros of a.
  const u32 last_run = at_most(end * Tile::k, args.problem.k) / run_length - 1;
  const auto run_of = [&](int step) {
    const u32 wanted = step * (Tile::k / run_length) + warp / Tile::warps_n * 4 + lane % 4;
    return static_cast<int>((wanted < last_run ? wanted : last_run) % (1U << 26));  // The compiler then knows its sign.
  };

  if constexpr (Decoder::reads_indices) ptx::wait_for_earlier_kernels();
  typename Decoder::Line own[lines];
#pragma unroll
  for (int line = 0; line < lines; ++line) own[line] = Decoder::line(args, column_of(line), corner.batch);
  if constexpr (!Decoder::reads_indices) {
    // The L2 cache is coherent, so it may be asked for b while the previous kernel still runs.
#pragma unroll
    for (int i = 0; i < Tile::stages * lines; ++i) {
      Fetched<Decoder>::for_each_piece(args, own[i % lines], run_of(first_step + i / lines), corner.batch,
                                       [&](auto piece, u64 address) {
                                         if (Decoder::piece_bytes(decltype(piece)::value) > 4) ptx::prefetch(address);
                                       });
    }
    ptx::wait_for_earlier_kernels();
  }

  Rows rows(args, corner, first_step * Tile::k, at_most(end * Tile::k, args.problem.k));
  typename Rows::Chunks chunks[Tile::stages];
  Fetched<Decoder> fetched[Tile::stages][lines];
  const auto fetch = [&](int stage, int step) {
#pragma unroll
    for (int line = 0; line < lines; ++line) fetched[stage][line].load(args, own[line], run_of(step), corner.batch);
  };
#pragma unroll
  for (int stage = 0; stage < Tile::stages; ++stage) {
    fetch(stage, first_step + stage);
    rows.load(args, chunks[stage]);
  }

  Sums<Tile> sums = {};
  Decoded<Tile> decoded;
  StageCycle<Tile::a_slots, Tile::A::stage_bytes> tiles{ptx::shared_base()};
#pragma unroll 1
  for (int first = first_step; first < end; first += Tile::stages) {
    repeat<Tile::stages>([&](auto index) {
      constexpr int stage = decltype(index)::value;
      const int step = first + stage;
      if (step >= end) return;
      // There are enough tiles that the barrier of one step also frees the tile of the next.
      const u32 tile = tiles.next();
      rows.store(tile, chunks[stage]);
      if constexpr (Tile::uses_wgmma) ptx::publish_shared();
      rows.load(args, chunks[stage]);
      ptx::sync_block();
      multiply<Tile>(sums, decoded, tile + warp / Tile::warps_n * Tile::m * warp_depth * 2,
                     [&](int line, auto eighth, auto& pairs) {
                       Decoder::decode(args, own[line], column_of(line), run_of(step), corner.batch,
                                       fetched[stage][line].words, eighth, pairs);
                     });
      fetch(stage, step + Tile::stages);
    });
  }
  finish<Tile, Epilogue>(args, corner, part, sums);
}

}  // namespace weft::decoding
