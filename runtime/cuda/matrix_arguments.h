#pragma once

/// What a tensor-core kernel is given. NVRTC reads this file too, so it includes nothing.
namespace weft::matrix {

/// The extents of a batch of products, each of an m×k and a k×n matrix.
struct Problem {
  long long m, n, k;
  long long batch[2];
};

/// A batch of matrices, with strides in elements. The columns of both operands run along k.
struct View {
  unsigned long long address;  ///< Zero for an output that is not wanted.
  long long row, column;
  long long batch[2];
};

/// The extra arguments of attention, which follow the first four scalars. Attention is treated as the product of its
/// weights and v: m counts queries, k counts keys, and the first batch counts heads. Its first views are q, k and v.
struct Heads {
  long long first_key;
  long long size;          ///< The head size of q and k.
  long long group, phase;  ///< Head h takes the keys and values of number (h + phase) / group.
};

/// A kernel's arguments. They are all 64-bit words, so that a pipeline can build them without knowing this type. The
/// views are a, each b, each output and each epilogue input. The first four scalars are the origins of m, n and the
/// batches.
template <int Views, int Scalars>
struct Arguments {
  Problem problem;
  View views[Views];
  long long scalars[Scalars];
};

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
