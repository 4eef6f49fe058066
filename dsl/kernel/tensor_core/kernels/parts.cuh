#pragma once

#include "epilogue.cuh"
#include "gather.cuh"

/// Split-K across the whole GPU. Each part of k has blocks of its own, which leave their accumulators in scratch memory
/// as they lie in registers. A second kernel adds the parts in order, and runs the epilogue.
namespace weft::parts {

template <class Tile>
__forceinline__ int count(const matrix::Problem& problem) {
  return Tile::may_split ? static_cast<int>(problem.parts) : 1;
}

/// The scratch memory has a piece for each part, batch, strip of 16 rows, block of 8 columns and product.
template <int Products>
class Scratch {
 public:
  explicit __forceinline__ Scratch(const matrix::Problem& problem)
      : problem_(problem), strips_(ceil_div(problem.m, 16)), blocks_(ceil_div(problem.n, 8)) {}

  /// The number of pieces in each part, for one product.
  __forceinline__ i64 pieces() const { return problem_.batch[0] * problem_.batch[1] * strips_ * blocks_; }

  __forceinline__ i64 piece_at(const Corner& corner) const {
    return ((corner.batch[1] * problem_.batch[0] + corner.batch[0]) * strips_ + corner.row / 16) * blocks_ +
           corner.column / 8;
  }

  __forceinline__ Corner corner_of(u32 piece) const {
    const u32 strip = piece / blocks_, batch = strip / strips_, inner_batches = static_cast<u32>(problem_.batch[0]);
    return {static_cast<int>(strip % strips_ * 16),
            static_cast<int>(piece % blocks_ * 8),
            {static_cast<int>(batch % inner_batches), static_cast<int>(batch / inner_batches)}};
  }

  /// This lane's four accumulators.
  __forceinline__ Vector<float, 4>& at(int part, i64 piece, int product) const {
    const i64 index = ((part * pieces() + piece) * Products + product) * 32 + ptx::thread_index() % 32;
    return *ptx::global<Vector<float, 4>>(problem_.scratch + index * 16);
  }

 private:
  const matrix::Problem& problem_;
  u32 strips_, blocks_;
};

/// Stores a warp's accumulators, whose strips start at `corner` and lie `Pitch` rows apart.
template <class Tile, int Pitch, int Strips, int Accumulators>
__forceinline__ void store(const matrix::Problem& problem, const Corner& corner, int part,
                           const float (&acc)[Strips][Accumulators]) {
  constexpr int blocks = Accumulators / 4 / Tile::products;
  const Scratch<Tile::products> scratch(problem);
#pragma unroll
  for (int strip = 0; strip < Strips; ++strip) {
    const Corner start = corner.moved(strip * Pitch, 0);
    const i64 piece = scratch.piece_at(start);
    const int columns = start.row < problem.m ? static_cast<int>(problem.n) - start.column : 0;
#pragma unroll
    for (int i = 0; i < Accumulators / 4; ++i) {
      const float* four = &acc[strip][4 * i];
      if (i % blocks * 8 < columns)
        scratch.at(part, piece + i % blocks, i / blocks) = {{four[0], four[1], four[2], four[3]}};
    }
  }
}

/// The second kernel, in which each warp has one piece.
template <class Tile, class Epilogue, class Arguments>
__forceinline__ void finish(const Arguments& args) {
  const Scratch<Tile::products> scratch(args.problem);
  const u32 piece = ptx::block_index() * (matrix::helper_threads / 32) + ptx::thread_index() / 32;
  ptx::wait_for_earlier_kernels();
  if (piece >= scratch.pieces()) return;
  float acc[1][4 * Tile::products] = {};
  DirectStore<Tile, Epilogue> store;
  finish_strips<Tile, Epilogue, 16>(args, scratch.corner_of(piece), acc, store, [&] {
    constexpr int at_once = 8;
    const int parts = static_cast<int>(args.problem.parts);
#pragma unroll 1
    for (int first = 0; first < parts; first += at_once) {
      Vector<float, 4> loaded[at_once][Tile::products] = {};
#pragma unroll
      for (int i = 0; i < at_once * Tile::products; ++i) {
        if (first + i % at_once < parts)
          loaded[i % at_once][i / at_once] = scratch.at(first + i % at_once, piece, i / at_once);
      }
#pragma unroll
      for (const auto& part : loaded) {
#pragma unroll
        for (int i = 0; i < 4 * Tile::products; ++i) acc[0][i] = add_sums<Tile>(acc[0][i], part[i / 4].at[i % 4]);
      }
    }
    return true;
  });
}

}  // namespace weft::parts
