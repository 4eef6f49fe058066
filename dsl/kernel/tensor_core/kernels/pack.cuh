#pragma once

#include "matrix_arguments.h"
#include "scalar_math.cuh"

/// Copies operands whose rows are not aligned into rows that are, so that a fast kernel can load them. Each row is
/// padded with zeros.
namespace weft::pack {

using Chunk = Vector<u32, 4>;

/// The 16 bytes at any address, from the two aligned chunks that hold them.
__forceinline__ Chunk load_shifted(u64 address) {
  const Chunk low = *ptx::global<const Chunk>(address / 16 * 16),
              high = *ptx::global<const Chunk>(address / 16 * 16 + 16);
  u32 words[8] = {low.at[0], low.at[1], low.at[2], low.at[3], high.at[0], high.at[1], high.at[2], high.at[3]};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = (address & 8) != 0 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = (address & 4) != 0 ? words[i + 1] : words[i];
  Chunk chunk;
#pragma unroll
  for (int i = 0; i < 4; ++i) chunk.at[i] = ptx::permute(words[i], words[i + 1], 0x3210 + address % 4 * 0x1111);
  return chunk;
}

template <class Bits>
__forceinline__ Chunk load_chunk(const matrix::Packing::Operand& operand, u32 index) {
  constexpr int per_chunk = 16 / sizeof(Bits);
  const u32 line = index / operand.row_chunks, rows = static_cast<u32>(operand.extents[1]);
  const i64 first = i64{index - line * operand.row_chunks} * per_chunk;
  i64 offset = first * operand.strides[0] + line * operand.strides[1];
  if (line >= rows) {
    const u32 batch = line / rows, inner_batches = static_cast<u32>(operand.extents[2]);
    offset += batch % inner_batches * operand.strides[2] + batch / inner_batches * operand.strides[3] -
              batch * rows * operand.strides[1];
  }
  const u64 from = operand.from + offset * sizeof(Bits);
  // The aligned chunks must lie inside the row.
  if (operand.strides[0] == 1 && first > 0 && first + 2 * per_chunk <= operand.extents[0]) return load_shifted(from);
  Vector<Bits, per_chunk> elements{};
#pragma unroll
  for (int i = 0; i < per_chunk; ++i) {
    if (first + i < operand.extents[0]) elements.at[i] = element<Bits>(from, i * operand.strides[0]);
  }
  return bits_as<Chunk>(elements);
}

/// The chunk that a thread copies. Neighbouring threads take neighbouring rows if those are adjacent in memory.
__forceinline__ u32 chunk_for(const matrix::Packing::Operand& operand, u32 thread) {
  if (operand.strides[0] == 1 || operand.strides[1] != 1) return thread;
  const u32 lines = operand.chunks / operand.row_chunks;
  return thread % lines * operand.row_chunks + thread / lines;
}

template <class Bits>
__forceinline__ void run(const matrix::Packing& args) {
  const u32 block = ptx::block_index();
  const int which = args.count > 2 && block >= args.operands[2].first_block   ? 2
                    : args.count > 1 && block >= args.operands[1].first_block ? 1
                                                                              : 0;
  const matrix::Packing::Operand& operand = args.operands[which];
  const u32 first =
      (block - operand.first_block) * matrix::helper_threads * matrix::packed_chunks + ptx::thread_index();
  ptx::wait_for_earlier_kernels();
  Chunk chunks[matrix::packed_chunks];
#pragma unroll
  for (int i = 0; i < matrix::packed_chunks; ++i) {
    if (const u32 index = first + i * matrix::helper_threads; index < operand.chunks)
      chunks[i] = load_chunk<Bits>(operand, chunk_for(operand, index));
  }
#pragma unroll
  for (int i = 0; i < matrix::packed_chunks; ++i) {
    if (const u32 index = first + i * matrix::helper_threads; index < operand.chunks)
      *ptx::global<Chunk>(operand.to + u64{chunk_for(operand, index)} * 16) = chunks[i];
  }
}

}  // namespace weft::pack
