#pragma once

/// What a tensor-core kernel is given. NVRTC reads this file too, so it includes nothing.
namespace weft::matrix {

/// The extents of a batch of products, each of an m×k and a k×n matrix.
struct Problem {
  long long m, n, k;
  long long batch[2];
  /// A bit for each view that does not describe its buffer, or for a gathered operand, whose chunks are not aligned.
  unsigned long long irregular;
  /// The launch fills in these two. With several parts, different blocks sum each part of k, and leave their sums in
  /// the scratch memory for a second kernel. A product that reduces its rows has parts of n instead.
  long long parts;
  unsigned long long scratch;
};

/// A batch of matrices, with strides in elements. The columns of both operands run along k.
struct View {
  unsigned long long address;  ///< Zero for an output that is not wanted, and for a gathered operand.
  long long row, column;
  long long batch[2];
};

/// The extra arguments of attention, which are its first scalars. Attention is treated as the product of its
/// weights and v: m counts queries, k counts keys, and the first batch counts heads. Its first views are q, k and v.
struct Heads {
  long long size;          ///< The head size of q and k.
  long long group, phase;  ///< Head h takes the keys and values of number (h + phase) / group.
};

/// A kernel's arguments. They are all 64-bit words, so that a pipeline can build them without knowing this type. The
/// views are a, each b, each output and each epilogue input.
template <int Views, int Scalars>
struct Arguments {
  Problem problem;
  View views[Views];
  long long scalars[Scalars];
};

/// The blocks that merge the parts of a tile of attention. Each takes an equal share of its columns.
inline constexpr int merging_blocks = 4;
/// In a tile of attention with at most this many rows, the warps that divided the keys go on to divide the columns.
inline constexpr int most_sliced_rows = 32;

/// Memory that a kernel asks the L2 cache for, before it waits for the previous one. Block b takes the `share` bytes of
/// each range that start at b·share. All three numbers are multiples of 16.
struct ReadAhead {
  static constexpr int most = 4;
  struct Range {
    unsigned long long address;
    unsigned bytes, share;
  };
  Range of[most];
};

/// The arguments of the kernel that copies operands into aligned rows. A thread writes 16 bytes.
struct Packing {
  struct Operand {
    unsigned long long from, to;
    /// In elements: along the axis that becomes contiguous, the other axis, and the batches.
    long long extents[4], strides[4];
    unsigned row_chunks, chunks;  ///< The pieces of 16 bytes in a row of the copy, and in all of it.
    unsigned first_block;
  };
  Operand operands[3];
  int count;
};
inline constexpr int helper_threads = 128;  ///< In a block of that kernel, or of the one that adds the parts of k.
inline constexpr int packed_chunks = 4;     ///< By each thread.

/// A `CUtensorMap`, over a view's contiguous axis, its other axis and its two batches.
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

/// A tensor map for each view that TMA loads or stores. A product then has a trimmed map for each operand, whose box
/// has only the rows of the last partial box. That is set only if the operand is contiguous along k and has such a box.
template <int Count>
struct TensorMaps {
  static constexpr int count = Count;
  TensorMap of[Count];
};

}  // namespace weft::matrix
