#pragma once

#include "scalar_math.cuh"
#include "tiles.cuh"

// mma.sync and wgmma lay out a warp's accumulators alike: in strips of 16 rows, cut into blocks of 8 columns. In each
// block, lane l has four accumulators: columns 2(l % 4) and 2(l % 4) + 1, in row l / 4 (half 0) and in the row 8 below
// (half 1). An epilogue therefore works on pairs of adjacent columns.
namespace weft {

/// The coordinates of a pair of columns. They are clamped to the output, so that the epilogue's loads stay in bounds.
struct Pair {
  int row;
  int column[2];
  int batch[2];
  bool exists[2] = {true, true};  ///< Whether each lay inside the output before that.
};

/// The epilogue holds every sum in a float, and so an integer as its bits.
template <class Tile>
__forceinline__ float add_sums(float a, float b) {
  return same_type<typename Tile::Total, float> ? a + b : bits_as<float>(bits_as<u32>(a) + bits_as<u32>(b));
}

template <class Total, int Strips, int Accumulators>
__forceinline__ void hold_in_floats(float (&acc)[Strips][Accumulators], const Total (&totals)[Strips][Accumulators]) {
#pragma unroll
  for (int i = 0; i < Strips * Accumulators; ++i)
    acc[i / Accumulators][i % Accumulators] = bits_as<float>(totals[i / Accumulators][i % Accumulators]);
}

/// How the address of an epilogue input changes from one column to the next.
enum class Columns { same, contiguous, strided };

/// Two elements of an epilogue input. Those of 16 bits share a register until they are used.
template <class T>
class LoadedPair {
 public:
  LoadedPair() = default;
  __forceinline__ LoadedPair(T first, T second) {
    if constexpr (shares_word) {
      held_ = bits_as<u16>(first) | u32{bits_as<u16>(second)} << 16;
    } else {
      held_ = {{first, second}};
    }
  }
  explicit __forceinline__ LoadedPair(u64 address) : held_(*ptx::global<const Held>(address)) {}

  __forceinline__ auto operator[](int i) const {
    if constexpr (same_type<T, bf16>) {
      return bits_as<float>(i == 0 ? held_ << 16 : held_ & 0xFFFF0000U);
    } else if constexpr (shares_word) {
      return widen(bits_as<T>(static_cast<u16>(held_ >> 16 * i)));
    } else {
      return held_.at[i];
    }
  }

 private:
  static constexpr bool shares_word = sizeof(T) == 2;
  using Held = Either<shares_word, u32, Vector<T, 2>>;
  Held held_;
};

template <class T, Columns Along, bool ByRow>
__forceinline__ LoadedPair<T> load_pair(const matrix::View& view, const Pair& at) {
  const u64 row = view.address + (batch_offset(view, at.batch) + (ByRow ? at.row * view.row : 0)) * sizeof(T);
  if constexpr (Along == Columns::same) {
    return {element<T>(row, 0), element<T>(row, 0)};
  } else if constexpr (Along == Columns::strided) {
    return {element<T>(row, at.column[0] * view.column), element<T>(row, at.column[1] * view.column)};
  } else {
    return LoadedPair<T>(row + u64{static_cast<u32>(at.column[0])} * sizeof(T));
  }
}

/// Asks the L2 cache for a strip of 16 rows by `Width` columns of an input, long before the epilogue loads it.
template <class T, int Width>
__forceinline__ void prefetch_strip(const matrix::Problem& problem, const matrix::View& view, const Corner& corner) {
  constexpr int step = 64 / sizeof(T);
  const int lane = ptx::thread_index() % 32, row = corner.row + lane / 2, first = corner.column + lane % 2 * step;
  const u64 start = view.address + (batch_offset(view, corner.batch) + row * view.row + first) * sizeof(T);
#pragma unroll
  for (int column = 0; column < Width; column += 2 * step) {
    if (row < problem.m && first + column < problem.n) ptx::prefetch(start + column * sizeof(T));
  }
}

/// A pair of results as they will lie in memory.
struct Packed {
  u32 word[4];
};

template <class T, class Value>
__forceinline__ Packed pack(const Value (&pair)[2]) {
  if constexpr (same_type<T, f16> || same_type<T, bf16>) {
    return {{ptx::narrow_pair<T>(pair[0], pair[1])}};
  } else if constexpr (sizeof(T) < 4) {
    constexpr int bits = 8 * sizeof(T);
    return {{(static_cast<u32>(pair[0]) & ((1U << bits) - 1)) | static_cast<u32>(pair[1]) << bits}};
  } else if constexpr (sizeof(T) == 4) {
    return {{bits_as<u32>(pair[0]), bits_as<u32>(pair[1])}};
  } else {
    return bits_as<Packed>(Vector<T, 2>{{pair[0], pair[1]}});
  }
}

template <class Epilogue>
using Results = Packed[Epilogue::outputs > 0 ? Epilogue::outputs : 1];

/// A lane's results for an epilogue subtile of 16 rows by `Blocks` blocks, indexed by block, half and output.
template <class Epilogue, int Blocks>
using Subtile = Results<Epilogue>[Blocks][2];

/// Stores results straight from registers to global memory.
template <class Tile, class Epilogue>
struct DirectStore {
  static constexpr int strip_blocks = Tile::n / Tile::warps_n / 8;
  static constexpr int blocks = strip_blocks % 4 == 0 ? 4 : strip_blocks % 2 == 0 ? 2 : 1;

  /// The output coordinates of one of a lane's two rows.
  struct Line {
    int row;
    int batch[2];
    bool exists;
  };

  template <class Arguments>
  __forceinline__ void put(const Arguments& args, const Corner& corner, const Subtile<Epilogue, blocks>& subtile) {
    const auto line = [&](int row) -> Line { return {row, {corner.batch[0], corner.batch[1]}, row < args.problem.m}; };
    const int row = corner.row + ptx::thread_index() % 32 / 4;
    if constexpr (Epilogue::outputs > 0) put_lines(args, {line(row), line(row + 8)}, corner.column, subtile);
  }

  template <int Output = 0, class Arguments>
  static __forceinline__ void put_lines(const Arguments& args, const Line (&lines)[2], int first_column,
                                        const Subtile<Epilogue, blocks>& subtile) {
    constexpr int bytes = Epilogue::output_bytes(Output);
    const matrix::View& view = args.views[1 + Tile::products + Output];
    const int lane = ptx::thread_index() % 32;
    const int n = static_cast<int>(args.problem.n);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Line& line = lines[half];
      const int end = line.exists && view.address != 0 ? n : 0;
      const u64 start = view.address + (batch_offset(view, line.batch) + line.row * view.row) * bytes;
#pragma unroll
      for (int block = 0; block < blocks; ++block) {
        const Packed& pair = subtile[block][half][Output];
        const int column = first_column + block * 8 + lane % 4 * 2;
        if constexpr (Tile::guarded && Epilogue::has_addresses) {
          const Pair at{line.row, {column, column + 1}, {line.batch[0], line.batch[1]}};
          if (column < end) store_one<bytes>(Epilogue::address(args, Output, at, 0), pair, 0);
          if (column + 1 < end) store_one<bytes>(Epilogue::address(args, Output, at, 1), pair, 1);
        } else if constexpr (Tile::ragged) {
          if (column < end) store_one<bytes>(start + column * view.column * bytes, pair, 0);
          if (column + 1 < end) store_one<bytes>(start + (column + 1) * view.column * bytes, pair, 1);
        } else if constexpr (bytes == 2 && blocks % 2 == 0) {
          // Neighbouring lanes exchange pairs, so that a row's four lanes fill a 32-byte sector.
          if (block % 2 == 1) continue;
          const bool odd = lane % 2 == 1;
          const u32 left = pair.word[0], right = subtile[block + 1][half][Output].word[0];
          const u32 traded = ptx::shuffle(odd ? left : right, lane ^ 1);
          const int first = odd ? column + 6 : column;
          const Packed four = {{odd ? traded : left, odd ? right : traded}};
          if (first < end) store_one<8>(start + i64{first} * bytes, four, 0);
        } else {
          if (column < end) store_one<2 * bytes>(start + i64{column} * bytes, pair, 0);
        }
      }
    }
    if constexpr (Output + 1 < Epilogue::outputs) put_lines<Output + 1>(args, lines, first_column, subtile);
  }

  __forceinline__ void finish() {}

 private:
  /// Treats `items` as an array of values of `Bytes` bytes each, and stores the one at `index`.
  template <int Bytes>
  static __forceinline__ void store_one(u64 address, const Packed& items, int index) {
    if constexpr (Bytes == 1) *ptx::global<u8>(address) = static_cast<u8>(items.word[0] >> 8 * index);
    if constexpr (Bytes == 2) *ptx::global<u16>(address) = static_cast<u16>(items.word[0] >> 16 * index);
    if constexpr (Bytes == 4) *ptx::global<u32>(address) = items.word[index];
    if constexpr (Bytes == 8)
      *ptx::global<u64>(address) = items.word[2 * index] | static_cast<u64>(items.word[2 * index + 1]) << 32;
    if constexpr (Bytes == 16) *ptx::global<Vector<u32, 4>>(address) = bits_as<Vector<u32, 4>>(items);
  }
};

/// This lane's pair in a block of 16 rows by 8 columns.
template <bool Ragged>
__forceinline__ Pair pair_in(const matrix::Problem& problem, const Corner& block, int half) {
  const int lane = ptx::thread_index() % 32;
  const int row = block.row + half * 8 + lane / 4, wanted = block.column + lane % 4 * 2;
  const int column = at_most(wanted, problem.n - (Ragged ? 1 : 2));
  return {at_most(row, problem.m - 1),
          {column, Ragged ? at_most(column + 1, problem.n - 1) : column + 1},
          {block.batch[0], block.batch[1]},
          {row < problem.m && wanted < problem.n, row < problem.m && wanted + 1 < problem.n}};
}

/// The epilogue of 16 rows by `Blocks` blocks. `load` is separate from `finish` so that the inputs can be prefetched.
template <class Tile, class Epilogue, int Blocks>
struct PieceEpilogue {
  typename Epilogue::Loads loads[Blocks][2];

  template <class Arguments>
  __forceinline__ void load(const Arguments& args, const Corner& corner) {
#pragma unroll
    for (int i = 0; i < 2 * Blocks; ++i) {
      loads[i / 2][i % 2] =
          Epilogue::load(args, pair_in<Tile::ragged>(args.problem, corner.moved(0, i / 2 * 8), i % 2));
    }
  }

  /// With two products, the second's accumulators lie `Apart` elements after the first's.
  /// `of_row` gives a half's further values.
  template <int Apart, class Arguments, class OfRow>
  __forceinline__ void finish(const Arguments& args, const Corner& corner, const float* acc, const OfRow& of_row,
                              Results<Epilogue> (*results)[2]) const {
#pragma unroll
    for (int i = 0; i < 2 * Blocks; ++i) {
      constexpr int last = (Tile::products - 1) * Apart;
      float values[Epilogue::values][2] = {{acc[2 * i], acc[2 * i + 1]}, {acc[last + 2 * i], acc[last + 2 * i + 1]}};
#pragma unroll
      for (int value = 2; value < Epilogue::values; ++value) values[value][0] = values[value][1] = of_row(i % 2, value);
      Epilogue::apply(args, pair_in<Tile::ragged>(args.problem, corner.moved(0, i / 2 * 8), i % 2), loads[i / 2][i % 2],
                      values, results[i / 2][i % 2]);
    }
  }
};

struct NoRowValues {
  __forceinline__ float operator()(int /*strip*/, int /*half*/, int /*value*/) const { return 0; }
};

/// The most blocks of a subtile whose inputs fit in `spare` registers.
constexpr int piece_blocks(int blocks, int registers_for_block, int spare = 28) {
  while (blocks % 2 == 0 && blocks * registers_for_block > spare) blocks /= 2;
  return blocks;
}

/// Runs the epilogue on a warp's accumulators and stores the results, one subtile at a time. The strips start at
/// `corner` and lie `Pitch` rows apart. Epilogue inputs are loaded one piece ahead. After the first loads,
/// `finish_main_loop` makes the accumulators final, and returns false if this warp has nothing to store.
template <class Tile, class Epilogue, int Pitch, class Arguments, class Store, int Strips, int Accumulators,
          class Complete, class RowValues = NoRowValues>
__forceinline__ void finish_strips(const Arguments& args, const Corner& corner, float (&acc)[Strips][Accumulators],
                                   Store& store, const Complete& finish_main_loop, const RowValues& row_values = {}) {
  constexpr bool has_few = requires { requires Tile::consumer_registers > 0 && Tile::consumer_registers < 128; };
  // A ragged tile loads by element, with an address for each.
  constexpr int blocks =
      piece_blocks(Store::blocks, (Tile::ragged ? 4 : 1) * Epilogue::registers_for_block, has_few ? 4 : 28);
  constexpr int product_accumulators = Accumulators / Tile::products;
  constexpr int across = product_accumulators / 4 / blocks, in_subtile = Store::blocks / blocks;
  const auto corner_of = [&](int piece) { return corner.moved(piece / across * Pitch, piece % across * blocks * 8); };
  PieceEpilogue<Tile, Epilogue, blocks> next;
  next.load(args, corner);
  if (!finish_main_loop()) return;
  repeat<Strips * across / in_subtile>([&](auto index) {
    constexpr int first = decltype(index)::value * in_subtile;
    if (corner_of(first).row >= static_cast<int>(args.problem.m)) return;
    Subtile<Epilogue, Store::blocks> subtile;
    repeat<in_subtile>([&](auto inner) {
      constexpr int piece = first + decltype(inner)::value;
      const PieceEpilogue<Tile, Epilogue, blocks> now = next;
      if constexpr (piece + 1 < Strips * across) next.load(args, corner_of(piece + 1));
      now.template finish<product_accumulators>(
          args, corner_of(piece), &acc[piece / across][piece % across * blocks * 4],
          [&](int half, int value) { return row_values(piece / across, half, value); },
          &subtile[(piece - first) * blocks]);
      if constexpr (in_subtile > 1) ptx::keep_order();
    });
    store.put(args, corner_of(first), subtile);
  });
}

}  // namespace weft
