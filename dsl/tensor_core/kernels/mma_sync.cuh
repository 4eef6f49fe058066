#pragma once

#include "staged_stores.cuh"

/// The main loop for sm_80 and later: all warps copy tiles by cp.async, and multiply them by mma.sync.
namespace weft::mma_sync {

/// The guarded copy of 16 bytes, of which `count` elements exist. It is as fast as the other if they are aligned.
template <class Element>
__forceinline__ void copy_elements(u32 to, u64 from, i64 stride, int count) {
  constexpr int per_chunk = 16 / sizeof(Element);
  count = count < 0 ? 0 : count < per_chunk ? count : per_chunk;
  if (stride == 1 && from % 16 == 0) return ptx::copy_async(to, from, count * static_cast<int>(sizeof(Element)));
  Vector<Element, per_chunk> chunk{};
#pragma unroll
  for (int i = 0; i < per_chunk; ++i) {
    if (i < count) chunk.at[i] = element<Element>(from, i * stride);
  }
  ptx::shared<Vector<u32, 4>>(to) = bits_as<Vector<u32, 4>>(chunk);
}

/// Starts to copy one operand's tile for step `step` along k. What lies outside the matrix becomes zero.
template <class Tile, class Operand>
__forceinline__ void copy_tile(u32 slot, const matrix::View* views, const int (&batch)[2], int first, int extent,
                               int step, int k) {
  constexpr int threads = 32 * Tile::warps_m * Tile::warps_n;
  constexpr int size = Operand::element_bytes;
  constexpr int row_chunks = Operand::part_row_bytes / 16;
  constexpr int chunks = Operand::part_rows * row_chunks;
  // Then a thread keeps its column, and most of its arithmetic is done once.
  constexpr bool whole_rows = threads % row_chunks == 0;
  const u32 thread = ptx::thread_index();
  const int first_row = Operand::k_major ? first : step * Tile::k;
  const int first_column = Operand::k_major ? step * Tile::k : first;
  const int rows = (Operand::k_major ? extent : k) - first_row;
  const int columns = (Operand::k_major ? k : extent) - first_column;
#pragma unroll
  for (int part = 0; part < Operand::parts; ++part) {
    const matrix::View& view = views[part];
    const i64 row_stride = Operand::k_major ? view.row : view.column;
    const i64 stride = !Tile::guarded ? 1 : Operand::k_major ? view.column : view.row;
    const u64 corner =
        view.address + (batch_offset(view, batch) + first_row * row_stride + first_column * stride) * size;
    u64 from = 0;
#pragma unroll
    for (int done = 0; done < chunks; done += threads) {
      if (done + threads > chunks && thread >= chunks - done) break;
      const u32 chunk = whole_rows ? thread : thread + done;
      const int row = chunk / row_chunks, fixed_rows = whole_rows ? done / row_chunks : 0;
      const int column = chunk % row_chunks * 16 / size;
      from = whole_rows && done > 0 ? from + threads / row_chunks * size * row_stride
                                    : corner + (row * row_stride + column * stride) * size;
      const u32 to = slot + Operand::offset_in_part(part, row, column * size, fixed_rows);
      if constexpr (Tile::guarded) {
        copy_elements<typename Tile::Element>(to, from, stride, row + fixed_rows < rows ? columns - column : 0);
      } else {
        ptx::copy_async(to, from, fixed_rows < (column < columns ? rows - row : 0) ? 16 : 0);
      }
    }
  }
}

/// Loads four 8×16-byte blocks: two along m or n, from `first + fixed` on, by two along k, from byte `depth` on.
/// They come in the order that mma.sync wants for a, or if `IsB` for two of its b. `single` repeats the first along n.
template <class Operand, bool IsB>
__forceinline__ void load_fragments(u32 (&to)[4], u32 slot, u32 first, int fixed, int depth, bool single = false) {
  const u32 lane = ptx::thread_index() % 32;
  const auto along = [&](u32 block) { return single ? 0 : IsB ? block / 2 : block % 2; };
  const auto deep = [](u32 block) { return IsB ? block % 2 : block / 2; };
  if constexpr (Operand::k_major) {
    const u32 offset = Operand::offset(lane % 8, depth + deep(lane / 8) * 16, fixed);
    ptx::load_matrices<false>(to, slot + offset + (first + along(lane / 8) * 8) * Operand::panel_bytes);
  } else if constexpr (Operand::element_bytes == 2) {
    const u32 byte = (first + fixed + along(lane / 8) * 8) * 2;
    ptx::load_matrices<true>(to, slot + Operand::offset(deep(lane / 8) * 8 + lane % 8, byte, depth / 2));
  } else {
    // ldmatrix cannot transpose 32-bit elements.
#pragma unroll
    for (u32 block = 0; block < 4; ++block) {
      const u32 byte = (first + fixed + along(block) * 8 + lane / 4) * 4;
      to[block] = ptx::shared<u32>(slot + Operand::offset(deep(block) * 4 + lane % 4, byte, depth / 4));
    }
  }
  if constexpr (Operand::element_bytes == 4) {
#pragma unroll
    for (u32& value : to) value = ptx::round_to_tf32(value);
  }
}

/// Adds one step's product to the sums of the warp whose part of the tile starts at `row` and `column`.
template <class Tile, int Strips, int Sums>
__forceinline__ void multiply(float (&sums)[Strips][Sums], u32 a_slot, u32 b_slot, int row, int column) {
  using Element = typename Tile::Element;
  constexpr int blocks = Sums / 4 / Tile::products;
#pragma unroll
  for (int depth = 0; depth < Tile::k * sizeof(Element); depth += 32) {
    u32 a[Strips][4];
#pragma unroll
    for (int strip = 0; strip < Strips; ++strip) {
      load_fragments<typename Tile::A, false>(a[strip], a_slot, row, strip * 16, depth);
    }
#pragma unroll
    for (int product = 0; product < Tile::products; ++product) {
#pragma unroll
      for (int block = 0; block < blocks; block += 2) {
        u32 b[4];
        const bool single = block + 1 == blocks;
        load_fragments<typename Tile::B, true>(b, b_slot, column, product * Tile::n + block * 8, depth, single);
#pragma unroll
        for (int strip = 0; strip < Strips; ++strip) {
          float* four = &sums[strip][(product * blocks + block) * 4];
          ptx::mma<Element>(four, a[strip], b);
          if (!single) ptx::mma<Element>(four + 4, a[strip], b + 2);
        }
      }
    }
  }
}

/// What follows from a tile's stages and order. Each copy commits a group at every step, even past the end of k, so
/// that the number of groups to leave pending is a constant.
template <class Tile>
struct Pipeline {
  static constexpr int a_lag = Tile::multiply.stage - Tile::copy_a.stage;
  static constexpr int b_lag = Tile::multiply.stage - Tile::copy_b.stage;
  static constexpr int copies_before_multiply = Tile::multiply.rank;
  /// Whether a step's operands were all asked for in earlier steps, so that it can wait before it starts any copy.
  static constexpr bool waits_first = a_lag > 0 && b_lag > 0;
  /// Otherwise the barrier of the next wait already stands between a slot's readers and its next writer.
  static constexpr bool syncs_after_multiply = !waits_first || copies_before_multiply < 2;

  static constexpr int committed = waits_first ? 0 : copies_before_multiply;
  static constexpr int after_a = 2 * a_lag + committed - (Tile::copy_a.rank < Tile::copy_b.rank ? 1 : 2);
  static constexpr int after_b = 2 * b_lag + committed - (Tile::copy_b.rank < Tile::copy_a.rank ? 1 : 2);

  static __forceinline__ void wait() {
    ptx::wait_for_copies<(after_a < after_b ? after_a : after_b)>();
    ptx::sync_block();
  }
};

/// When one statement of the loop body runs: `stage` steps late, and at place `rank` in its step.
struct Statement {
  int stage, rank;
};

template <class Tile, class Epilogue, class Arguments>
__forceinline__ void run(const Arguments& args) {
  using A = typename Tile::A;
  using B = typename Tile::B;
  constexpr int warp_rows = Tile::m / Tile::warps_m, warp_columns = Tile::n / Tile::warps_n;
  const int warp = ptx::thread_index() / 32;
  const int row = warp % Tile::warps_m * warp_rows, column = warp / Tile::warps_m * warp_columns;
  const Corner corner = TileOrder<Tile::m, Tile::n, Tile::group_rows>(args.problem)[ptx::block_index()];
  const int m = static_cast<int>(args.problem.m), n = static_cast<int>(args.problem.n);
  const int k = static_cast<int>(args.problem.k);
  const u32 steps = ceil_div(k, Tile::k);
  const u32 base = ptx::shared_base();
  const auto a_slot = [&](u32 step) { return base + step % Tile::a_slots * A::slot_bytes; };
  const auto b_slot = [&](u32 step) {
    return base + Tile::a_slots * A::slot_bytes + step % Tile::b_slots * B::slot_bytes;
  };
  float sums[warp_rows / 16][warp_columns / 2 * Tile::products] = {};

  ptx::wait_for_earlier_kernels();
#pragma unroll 1
  for (u32 time = 0; time < steps + Tile::multiply.stage; ++time) {
    if constexpr (Pipeline<Tile>::waits_first) Pipeline<Tile>::wait();
#pragma unroll
    for (int rank = 0; rank < 3; ++rank) {
      // Before a statement's first step, its unsigned step wraps past the last.
      if (rank == Tile::copy_a.rank) {
        const u32 step = time - Tile::copy_a.stage;
        if (step < steps) copy_tile<Tile, A>(a_slot(step), &args.views[0], corner.batch, corner.row, m, step, k);
        ptx::commit_copies();
      } else if (rank == Tile::copy_b.rank) {
        const u32 step = time - Tile::copy_b.stage;
        if (step < steps) copy_tile<Tile, B>(b_slot(step), &args.views[1], corner.batch, corner.column, n, step, k);
        ptx::commit_copies();
      } else if (const u32 step = time - Tile::multiply.stage; step < steps) {
        if constexpr (!Pipeline<Tile>::waits_first) Pipeline<Tile>::wait();
        multiply<Tile>(sums, a_slot(step), b_slot(step), row, column);
        if constexpr (Pipeline<Tile>::syncs_after_multiply) ptx::sync_block();
      }
    }
  }
  if constexpr (Tile::store_columns > 0) {
    LineStore<Tile, Epilogue> store(base, warp);
    finish_strips<Tile, Epilogue, 16>(args, corner.moved(row, column), sums, store, [] {
      ptx::sync_block();  // The operands' slots are now free to hold results.
      return true;
    });
  } else {
    DirectStore<Tile, Epilogue> store;
    finish_strips<Tile, Epilogue, 16>(args, corner.moved(row, column), sums, store, [] { return true; });
  }
}

}  // namespace weft::mma_sync
