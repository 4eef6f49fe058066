#pragma once

#include "scalar_math.cuh"
#include "tiles.cuh"

// Both families of instructions leave a warp with strips of 16 rows, in blocks of 8 columns. Of each block, lane l has
// four sums: columns 2(l % 4) and the next, in row l / 4 and then in the row 8 below. So an epilogue works on pairs.
namespace weft {

/// Where a pair of columns lies. It is moved inside the output if need be, so that anything it reads exists.
struct Pair {
  int row;
  int column[2];
  int batch[2];
};

/// How a further input changes from one column to the next.
enum class Columns { same, contiguous, strided };

template <class T, Columns Along, bool ByRow>
__forceinline__ Vector<T, 2> load_pair(const matrix::View& view, const Pair& at) {
  const T* row = ptx::global<const T>(view.address) + batch_offset(view, at.batch) + (ByRow ? at.row * view.row : 0);
  if constexpr (Along == Columns::contiguous) {
    // As one number: the compiler would split a struct into its fields.
    if constexpr (sizeof(T) == 2) return bits_as<Vector<T, 2>>(*reinterpret_cast<const u32*>(row + at.column[0]));
    return *reinterpret_cast<const Vector<T, 2>*>(row + at.column[0]);
  }
  if constexpr (Along == Columns::same) return {{*row, *row}};
  return {{row[at.column[0] * view.column], row[at.column[1] * view.column]}};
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

/// A lane's results for 16 rows by `Blocks` blocks: by block, by half of the rows, and by output.
template <class Epilogue, int Blocks>
using Piece = Packed[Blocks][2][Epilogue::outputs];

/// Stores from registers.
template <class Tile, class Epilogue>
struct DirectStore {
  static constexpr int strip_blocks = Tile::n / Tile::warps_n / 8;
  static constexpr int blocks = strip_blocks % 4 == 0 ? 4 : strip_blocks % 2 == 0 ? 2 : 1;

  template <int Output = 0, class Arguments>
  __forceinline__ void put(const Arguments& args, const Corner& corner, const Piece<Epilogue, blocks>& piece) {
    constexpr int bytes = Epilogue::output_bytes(Output);
    const matrix::View& view = args.views[1 + Tile::products + Output];
    const int lane = ptx::thread_index() % 32;
    const int n = static_cast<int>(args.problem.n);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = corner.row + half * 8 + lane / 4;
      const int end = row < args.problem.m && view.address != 0 ? n : 0;
      const u64 start = view.address + (batch_offset(view, corner.batch) + row * view.row) * bytes;
#pragma unroll
      for (int block = 0; block < blocks; ++block) {
        const Packed& pair = piece[block][half][Output];
        const int column = corner.column + block * 8 + lane % 4 * 2;
        if constexpr (Tile::guarded) {
          if (column < end) store_one<bytes>(start + column * view.column * bytes, pair, 0);
          if (column + 1 < end) store_one<bytes>(start + (column + 1) * view.column * bytes, pair, 1);
        } else if constexpr (bytes == 2 && blocks % 2 == 0) {
          // Neighbours trade pairs, so that a row's four lanes fill a 32-byte sector.
          if (block % 2 == 1) continue;
          const bool odd = lane % 2 == 1;
          const u32 left = pair.word[0], right = piece[block + 1][half][Output].word[0];
          const u32 traded = ptx::shuffle(odd ? left : right, lane ^ 1);
          const int first = odd ? column + 6 : column;
          const Packed four = {{odd ? traded : left, odd ? right : traded}};
          if (first < end) store_one<8>(start + i64{first} * bytes, four, 0);
        } else {
          if (column < end) store_one<2 * bytes>(start + i64{column} * bytes, pair, 0);
        }
      }
    }
    if constexpr (Output + 1 < Epilogue::outputs) put<Output + 1>(args, corner, piece);
  }

  __forceinline__ void finish() {}

 private:
  /// Stores item `index` of those `Bytes` long.
  template <int Bytes>
  static __forceinline__ void store_one(u64 address, const Packed& items, int index) {
    if constexpr (Bytes == 1) *ptx::global<u8>(address) = static_cast<u8>(items.word[0] >> 8 * index);
    if constexpr (Bytes == 2) *ptx::global<u16>(address) = static_cast<u16>(items.word[0] >> 16 * index);
    if constexpr (Bytes == 4) *ptx::global<u32>(address) = items.word[index];
    if constexpr (Bytes == 8) *ptx::global<u64>(address) = items.word[2 * index] | u64{items.word[2 * index + 1]} << 32;
    if constexpr (Bytes == 16) *ptx::global<Vector<u32, 4>>(address) = bits_as<Vector<u32, 4>>(items);
  }
};

/// This lane's pair in a block of 16 rows by 8 columns.
template <bool Guarded>
__forceinline__ Pair pair_in(const matrix::Problem& problem, const Corner& block, int half) {
  const auto at_most = [](int value, i64 limit) {
    return value < static_cast<int>(limit) ? value : static_cast<int>(limit);
  };
  const int lane = ptx::thread_index() % 32;
  const int column = at_most(block.column + lane % 4 * 2, problem.n - (Guarded ? 1 : 2));
  return {at_most(block.row + half * 8 + lane / 4, problem.m - 1),
          {column, Guarded ? at_most(column + 1, problem.n - 1) : column + 1},
          {block.batch[0], block.batch[1]}};
}

/// Takes a warp's sums through the epilogue and stores them, a piece at a time. The strips start at `corner`, `Pitch`
/// rows apart. Further inputs are loaded a piece ahead, and the first before `complete_sums`, which returns false if
/// this warp has nothing to store.
template <class Tile, class Epilogue, int Pitch, class Arguments, class Store, int Strips, int Sums, class Complete>
__forceinline__ void finish_strips(const Arguments& args, const Corner& corner, float (&sums)[Strips][Sums],
                                   Store& store, const Complete& complete_sums) {
  constexpr int blocks = Store::blocks;
  constexpr int product_sums = Sums / Tile::products;
  constexpr int across = product_sums / 4 / blocks;
  const auto corner_of = [&](int piece, int block) {
    return corner.moved(piece / across * Pitch, (piece % across * blocks + block) * 8);
  };
  typename Epilogue::Loads loads[2][blocks][2];
#pragma unroll
  for (int next = 0; next <= Strips * across; ++next) {
    if (next < Strips * across) {
#pragma unroll
      for (int i = 0; i < 2 * blocks; ++i) {
        loads[next % 2][i / 2][i % 2] =
            Epilogue::load(args, pair_in<Tile::guarded>(args.problem, corner_of(next, i / 2), i % 2));
      }
    }
    if (next == 0) {
      if (!complete_sums()) return;
      continue;
    }
    const int now = next - 1;
    if (corner_of(now, 0).row >= static_cast<int>(args.problem.m)) return;
    Piece<Epilogue, blocks> piece;
#pragma unroll
    for (int i = 0; i < 2 * blocks; ++i) {
      float pair[Tile::products][2];
#pragma unroll
      for (int j = 0; j < 2 * Tile::products; ++j) {
        pair[j / 2][j % 2] = sums[now / across][j / 2 * product_sums + now % across * blocks * 4 + i * 2 + j % 2];
      }
      Epilogue::apply(args, pair_in<Tile::guarded>(args.problem, corner_of(now, i / 2), i % 2),
                      loads[now % 2][i / 2][i % 2], pair, piece[i / 2][i % 2]);
    }
    store.put(args, corner_of(now, 0), piece);
  }
}

}  // namespace weft
