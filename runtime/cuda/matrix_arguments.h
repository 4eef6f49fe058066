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

/// Attention is the product of its weights and its values: m counts queries, k keys, and the first batch heads. Its
/// views start with q, k and v, and this follows its first four scalars.
struct Heads {
  long long first_key;
  long long size;          ///< Of a query and of a key.
  long long group, phase;  ///< Head h takes the keys and values of number (h + phase) / group.
};

/// Nothing but 64-bit words, so that a pipeline can build it without knowing this type. The views are those of a, each
/// b, each output and each further input. The first scalars are where the row, the column and the batches start.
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

/// One for each of the first views. A product then has another for each operand, whose box has only as many rows as the
/// operand's last; it is set only for an operand that is contiguous along k and ends within a box.
template <int Count>
struct TensorMaps {
  static constexpr int count = Count;
  TensorMap of[Count];
};

}  // namespace weft::matrix
