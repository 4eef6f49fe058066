#pragma once

#include "epilogue.cuh"

/// Reductions along the rows of a product. Each warp reduces its own columns to a few statistics. If it has whole rows,
/// that is all. Otherwise it leaves them in scratch memory, where a second kernel merges them. An output that needs
/// both a row's statistics and its elements then takes a third launch, which multiplies again.
namespace weft::rows {

/// What the three words of a statistic hold. No kind depends on the results of another.
enum class Kind {
  sum,           ///< The sum.
  maximum,       ///< The greatest term that is not NaN.
  exponentials,  ///< That too, and the sum of exp(term − greatest).
  moments,       ///< The number of terms, their mean, and the sum of their squared distances from it.
};

constexpr int words_of(Kind kind) { return kind == Kind::moments ? 3 : kind == Kind::exponentials ? 2 : 1; }

template <Kind Is>
struct Statistic {
  static constexpr bool has_peak = Is == Kind::maximum || Is == Kind::exponentials;

  static __forceinline__ float neutral() { return has_peak ? -infinity() : 0; }

  /// Takes the other's terms into `own`.
  static __forceinline__ void merge(float* own, const float* other) {
    if constexpr (Is == Kind::sum) own[0] += other[0];
    if constexpr (has_peak) {
      const float peak = fmaxf(own[0], other[0]);
      const auto scale = [&](float from) { return from == peak ? 1 : fast_exp(from - peak); };
      if constexpr (Is == Kind::exponentials) own[1] = own[1] * scale(own[0]) + other[1] * scale(other[0]);
      own[0] = peak;
    }
    if constexpr (Is == Kind::moments) {
      const float count = own[0] + other[0], share = count == 0 ? 0 : other[0] / count, distance = other[1] - own[1];
      own[2] += other[2] + (own[0] == 0 || other[0] == 0 ? 0 : distance * distance * own[0] * share);
      own[1] = own[0] == 0 ? other[1] : other[0] == 0 ? own[1] : own[1] + distance * share;
      own[0] = count;
    }
  }

  /// Takes in the first `count` terms. The others are neutral.
  template <int Count>
  static __forceinline__ void absorb(float* own, const float (&terms)[Count], int count) {
    float piece[3] = {terms[0], 0, 0};
#pragma unroll
    for (int i = 1; i < Count; ++i) piece[0] = has_peak ? fmaxf(piece[0], terms[i]) : piece[0] + terms[i];
    if constexpr (Is == Kind::exponentials) {
      const float shift = piece[0] == -infinity() ? 0 : piece[0];
#pragma unroll
      for (int i = 0; i < Count; ++i) piece[1] += fast_exp(terms[i] - shift);
    }
    if constexpr (Is == Kind::moments) {
      piece[1] = count == 0 ? 0 : piece[0] / static_cast<float>(count);
      piece[0] = static_cast<float>(count);
#pragma unroll
      for (int i = 0; i < Count; ++i) piece[2] += i < count ? (terms[i] - piece[1]) * (terms[i] - piece[1]) : 0;
    }
    merge(own, piece);
  }
};

/// All the statistics of one row, as the epilogue numbers its values: three words for each, after the accumulators.
template <class Epilogue>
struct Row {
  float values[Epilogue::values] = {};

  /// Calls `visit` with each statistic's type, its number and its words.
  template <class Visit>
  __forceinline__ void for_each(const Visit& visit) {
    repeat<Epilogue::statistics>([&](auto index) {
      constexpr int i = decltype(index)::value;
      visit(Statistic<Epilogue::kind(i)>(), index, &values[2 + 3 * i]);
    });
  }

  __forceinline__ Row() {
    for_each([](auto statistic, auto, float* words) { words[0] = statistic.neutral(); });
  }

  __forceinline__ void merge(const Row& other) {
    for_each([&](auto statistic, auto, float* words) { statistic.merge(words, other.values + (words - values)); });
  }

  /// Gives each of the four lanes that share the row all their terms, merged in the same order.
  __forceinline__ void gather() {
#pragma unroll
    for (int bits = 1; bits <= 2; ++bits) {
      Row low, high;
      const bool is_low = (ptx::thread_index() & bits) == 0;
#pragma unroll
      for (int i = 2; i < Epilogue::values; ++i) {
        const float other = bits_as<float>(ptx::swap_lanes(bits_as<u32>(values[i]), bits));
        low.values[i] = is_low ? values[i] : other;
        high.values[i] = is_low ? other : values[i];
      }
      low.merge(high);
      *this = low;
    }
  }

  /// Calls `visit` with each word that is in use, and its place in scratch memory. That has a slot for each warp's
  /// columns.
  template <class Visit>
  __forceinline__ void in_scratch(const matrix::Problem& problem, int slot, const Pair& at, const Visit& visit) {
    const i64 all_rows = problem.batch[1] * problem.batch[0] * problem.m;
    u64 address = problem.scratch + ((at.batch[1] * problem.batch[0] + at.batch[0]) * problem.m + at.row +
                                     slot * all_rows * Epilogue::row_words) *
                                        4;
    for_each([&](auto, auto index, float* words) {
#pragma unroll
      for (int i = 0; i < words_of(Epilogue::kind(decltype(index)::value)); ++i, address += all_rows * 4)
        visit(words[i], *ptx::global<float>(address));
    });
  }

  __forceinline__ void load(const matrix::Problem& problem, int slot, const Pair& at) {
    in_scratch(problem, slot, at, [](float& word, const float& stored) { word = stored; });
  }
  __forceinline__ void store(const matrix::Problem& problem, int slot, const Pair& at) {
    in_scratch(problem, slot, at, [](const float& word, float& stored) { stored = word; });
  }
};

/// Reduces a strip's accumulators to the statistics of this lane's two rows.
template <class Tile, class Epilogue, class Arguments, int Accumulators>
__forceinline__ void reduce_strip(const Arguments& args, const Corner& corner, const float (&acc)[Accumulators],
                                  Row<Epilogue> (&rows)[2]) {
  constexpr int apart = Accumulators / Tile::products, last = (Tile::products - 1) * apart;
  constexpr int blocks = piece_blocks(gcd(apart / 4, 8), Epilogue::registers_for_block + 4 * Epilogue::statistics - 1);
  repeat<apart / 4 / blocks * 2>([&](auto index) {
    constexpr int first = decltype(index)::value / 2 * blocks, half = decltype(index)::value % 2;
    float terms[Epilogue::statistics][2 * blocks];
#pragma unroll
    for (int block = 0; block < blocks; ++block) {
      const Pair at = pair_in<Tile::ragged>(args.problem, corner.moved(0, (first + block) * 8), half);
      const float* pair = &acc[(first + block) * 4 + half * 2];
      float two[Epilogue::statistics][2];
      Epilogue::terms(args, at, Epilogue::load(args, at), {{pair[0], pair[1]}, {pair[last], pair[last + 1]}}, two);
#pragma unroll
      for (int i = 0; i < 2 * Epilogue::statistics; ++i) terms[i / 2][2 * block + i % 2] = two[i / 2][i % 2];
    }
    int count = 2 * blocks;
    if (const int left = static_cast<int>(args.problem.n) - corner.column - first * 8; left < 8 * blocks) {
      count = 0;
#pragma unroll
      for (int i = 0; i < 2 * blocks; ++i) {
        const bool exists = i / 2 * 8 + ptx::thread_index() % 4 * 2 + i % 2 < left;
        count += exists ? 1 : 0;
        rows[half].for_each([&](auto statistic, auto number, float*) {
          if (!exists) terms[decltype(number)::value][i] = statistic.neutral();
        });
      }
    }
    rows[half].for_each([&](auto statistic, auto number, float* words) {
      statistic.absorb(words, terms[decltype(number)::value], count);
    });
  });
  rows[0].gather();
  rows[1].gather();
}

/// Like `finish_strips`, for an epilogue that may have statistics. `Problem::parts` is the number of slots for them in
/// scratch memory, or negative once they are merged.
template <class Tile, class Epilogue, int Pitch, class Arguments, class Store, int Strips, int Accumulators,
          class Complete>
__forceinline__ void finish_tile(const Arguments& args, const Corner& corner, float (&acc)[Strips][Accumulators],
                                 Store& store, const Complete& finish_main_loop) {
  if constexpr (Epilogue::statistics == 0) {
    finish_strips<Tile, Epilogue, Pitch>(args, corner, acc, store, finish_main_loop);
  } else {
    if (!finish_main_loop() || corner.column >= args.problem.n) return;
    Row<Epilogue> rows[Strips][2];
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) {
      const Corner start = corner.moved(strip * Pitch, 0);
      if (args.problem.parts > 0) reduce_strip<Tile, Epilogue>(args, start, acc[strip], rows[strip]);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const Pair at = pair_in<true>(args.problem, start, half);
        const bool leads = at.exists[0] && ptx::thread_index() % 4 == 0;
        if (args.problem.parts < 0) {
          rows[strip][half].load(args.problem, 0, at);
        } else if (leads && args.problem.parts == 1) {
          Epilogue::store_row(args, at, rows[strip][half].values);
        } else if (leads) {
          rows[strip][half].store(args.problem, corner.column / (Tile::n / Tile::warps_n), at);
        }
      }
    }
    if (Epilogue::reads_statistics && args.problem.parts > 1) return;
    finish_strips<Tile, Epilogue, Pitch>(
        args, corner, acc, store, [] { return true; },
        [&](int strip, int half, int value) { return rows[strip][half].values[value]; });
  }
}

/// The second kernel, in which four lanes merge the slots of one row into the first, and store that row's results.
template <class Tile, class Epilogue, class Arguments>
__forceinline__ void finish(const Arguments& args) {
  const matrix::Problem& problem = args.problem;
  const i64 rows = problem.m * problem.batch[0] * problem.batch[1];
  const i64 wanted = (i64{ptx::block_index()} * matrix::helper_threads + ptx::thread_index()) / 4;
  const i64 index = wanted < rows ? wanted : rows - 1, batch = index / problem.m;
  const Pair at{static_cast<int>(index % problem.m),
                {0, 0},
                {static_cast<int>(batch % problem.batch[0]), static_cast<int>(batch / problem.batch[0])}};
  ptx::wait_for_earlier_kernels();
  Row<Epilogue> row;
#pragma unroll 8
  for (int slot = ptx::thread_index() % 4; slot < problem.parts && wanted < rows; slot += 4) {
    Row<Epilogue> part;
    part.load(problem, slot, at);
    row.merge(part);
  }
  row.gather();
  if (wanted >= rows || ptx::thread_index() % 4 != 0) return;
  if (Epilogue::reads_statistics && problem.parts > 0) row.store(problem, 0, at);
  Epilogue::store_row(args, at, row.values);
}

}  // namespace weft::rows
