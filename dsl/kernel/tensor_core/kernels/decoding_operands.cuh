#pragma once

#include "gather.cuh"

/// How the operands of a product reach the registers, when its b is decoded. See decoding.cuh.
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
};

/// The word that holds two of a chunk's eight values, which are `Distance` apart.
template <int Distance>
__forceinline__ u32 pair_of(const u32 (&words)[4], int pair) {
  const int first = pair / Distance * 2 * Distance + pair % Distance, second = first + Distance;
  return Distance == 1 ? words[pair]
                       : ptx::permute(words[first / 2], words[second / 2], first % 2 == 0 ? 0x5410 : 0x7632);
}

/// One thread's place in a, from which it loads `Rows` rows that lie `Apart`. It moves on one step at a time.
template <class Tile, class Address, int Rows, int Apart>
class RowReader {
 public:
  /// `row` and `depth` count from the tile's corner and the step `first`. It stops before the step `end`.
  template <class Arguments>
  __forceinline__ RowReader(const Arguments& args, const Corner& corner, int row, int depth, int first, int end)
      : depth_(first * Tile::k + depth),
        end_(at_most(end * Tile::k, args.problem.k)),
        batch_{corner.batch[0], corner.batch[1]} {
    if constexpr (Address::load == Load::view) {
      const matrix::View& view = args.views[0];
      from_ = view.address +
              (batch_offset(view, Address::choose(args, corner).batch) + (corner.row + row) * view.row + depth_) * 2;
    } else {
#pragma unroll
      for (int i = 0; i < Rows; ++i)
        lines_[i] = Address::line(args, at_most(corner.row + row + i * Apart, args.problem.m - 1), batch_);
    }
  }

  /// Whether k goes on as far as this.
  __forceinline__ bool reaches(int deeper) const { return depth_ + deeper < end_; }
  __forceinline__ void stop() { end_ = 0; }

  /// Starts to load a chunk of one of its rows, or gives zeros.
  template <class Arguments>
  __forceinline__ void load(const Arguments& args, int i, int deeper, bool exists, u32 (&words)[4]) const {
    Source source{from_ + (i * Apart * args.views[0].row + deeper) * 2, exists};
    if constexpr (Address::load != Load::view) {
      if (exists) source = Address::locate(args, lines_[i], Address::step(args, depth_ + deeper, batch_));
    }
    ptx::load_ahead_if(words, source.address, source.exists);
  }

  __forceinline__ void advance() {
    from_ += Tile::k * 2;
    depth_ += Tile::k;
  }

 private:
  typename Address::Line lines_[Rows];
  u64 from_ = 0;
  int depth_, end_;
  int batch_[2];
};

/// With at most eight rows, each lane needs only its own run of one row of a. If no other warp needs the same, the lane
/// loads that itself, a step ahead, so the warps never wait for each other.
template <class Tile, class Address, int Distance>
class OwnRow {
 public:
  /// It covers the steps from `first` to `end`.
  template <class Arguments>
  __forceinline__ OwnRow(const Arguments& args, const Corner& corner, int first, int end)
      : reader_(args, corner, ptx::thread_index() % 32 / 4,
                ptx::thread_index() / 32 * warp_depth + ptx::thread_index() % 4 * run_length, first, end) {
    if (corner.row + static_cast<int>(ptx::thread_index() % 32 / 4) >= args.problem.m) reader_.stop();
#pragma unroll
    for (int eighth = 0; eighth < 4; ++eighth) load(args, eighth);
  }

  /// Gives the fragments of an eighth, and starts to load the same of the next step. The eighths must come in order.
  template <class Arguments>
  __forceinline__ void take(const Arguments& args, int eighth, u32 (&pairs)[4]) {
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) pairs[pair] = pair_of<Distance>(words_[eighth], pair);
    load(args, eighth);
  }

 private:
  template <class Arguments>
  __forceinline__ void load(const Arguments& args, int eighth) {
    reader_.load(args, 0, eighth * 8, reader_.reaches(0), words_[eighth]);
    if (eighth == 3) reader_.advance();
  }

  RowReader<Tile, Address, 1, 0> reader_;
  u32 words_[4][4];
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

  /// The tiles cover the steps from `first` to `end`.
  template <class Arguments>
  __forceinline__ Stager(const Arguments& args, const Corner& corner, int first, int end)
      : reader_(args, corner, row_, half_ / 2 * warp_depth + run_ * run_length + eighth_ * 8, first, end),
        to_(Tile::A::offset(row_, half_ / 2 * warp_depth * 2 + eighth_ * 64 + run_ * 4)),
        rows_(at_most(Tile::m, args.problem.m - corner.row)),
        rows_left_(rows_ - row_) {
    ptx::pin(to_);
    ptx::pin(rows_left_);
  }

  /// Starts to load the next tile. What lies outside the matrix becomes zero.
  template <class Arguments>
  __forceinline__ void load(const Arguments& args, Chunks& chunks) {
#pragma unroll
    for (int i = 0; i < down * across; ++i) {
      const int deeper = i % across / halves * pass_depth + i % halves * 16;
      reader_.load(args, i / across, deeper, i / across * patch_rows < rows_left_ && reader_.reaches(deeper),
                   chunks.words[i]);
    }
    reader_.advance();
  }

  /// Rows that do not exist may keep stale data, since their results are never stored.
  __forceinline__ void store(u32 tile, const Chunks& chunks) const {
#pragma unroll
    for (int i = 0; i < down * across; ++i) {
      const int row = i / across * patch_rows, byte = i % across / halves * pass_depth * 2 + i % halves * 128;
      if (row + patch_rows > Tile::m ? row >= rows_left_ : across > 1 && row >= rows_) break;
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        // The swizzle is an XOR.
        ptx::shared<u32>(tile + (to_ ^ (pair ^ row % 8) * 16) + byte / 128 * Tile::m * 128 + row * 128) =
            pair_of<Distance>(chunks.words[i], pair);
      }
    }
  }

 private:
  const u32 thread_ = ptx::thread_index(), half_ = thread_ / 32 % warps_across;
  const u32 run_ = thread_ / 2 % 4, eighth_ = half_ % 2 * 2 + thread_ % 2;
  const int row_ = thread_ / 32 / warps_across * 4 + thread_ % 32 / 8;
  RowReader<Tile, Address, down, patch_rows> reader_;
  u32 to_;
  int rows_, rows_left_;
};

/// One lane's columns of b, over its block's part of k.
template <class Tile, class Decoder, class Arguments>
class OwnColumns {
 public:
  static constexpr int lines = Tile::n / 8 / Tile::warps_n;

  __forceinline__ OwnColumns(const Arguments& args, const Corner& corner, int end)
      : args_(args), corner_(corner), last_run_(at_most(end * Tile::k, args.problem.k) / run_length - 1) {
#pragma unroll
    for (int line = 0; line < lines; ++line) own_[line] = Decoder::line(args, column_of(line), corner.batch);
  }

  __forceinline__ void load(int step, Fetched<Decoder> (&to)[lines]) const {
#pragma unroll
    for (int line = 0; line < lines; ++line) {
      u64 addresses[Decoder::pieces + 1];
      Decoder::locate(args_, own_[line], run_of(step), corner_.batch, addresses);
      repeat<Decoder::pieces>([&](auto index) {
        constexpr int piece = decltype(index)::value, first = first_word<Decoder>(piece);
        ptx::load_ahead<Decoder::piece_bytes(piece)>(&to[line].words[first], addresses[piece]);
      });
    }
  }

  /// The function that `multiply` takes.
  __forceinline__ auto decoder(int step, const Fetched<Decoder> (&from)[lines]) const {
    return [this, step, &from](int line, auto eighth, auto& pairs) {
      Decoder::decode(args_, own_[line], column_of(line), run_of(step), corner_.batch, from[line].words, eighth, pairs);
    };
  }

 private:
  __forceinline__ int column_of(int line) const {
    return at_most(corner_.column + (warp_ % Tile::warps_n * lines + line) * 8 + lane_ / 4, args_.problem.n - 1);
  }

  /// Past the end of k a lane repeats the last run, which meets the zeros of a.
  __forceinline__ int run_of(int step) const {
    const u32 wanted = step * (Tile::k / run_length) + warp_ / Tile::warps_n * 4 + lane_ % 4;
    return static_cast<int>((wanted < last_run_ ? wanted : last_run_) %
                            (1U << 26));  // The compiler then knows its sign.
  }

  const Arguments& args_;
  const Corner& corner_;
  const u32 warp_ = ptx::shuffle(ptx::thread_index() / 32, 0), lane_ = ptx::thread_index() % 32, last_run_;
  typename Decoder::Line own_[lines];
};

}  // namespace weft::decoding
