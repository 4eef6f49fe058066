// Weights of 8 or 4 bits, in groups along each row that share a scale.
#pragma once

#include <weft/tensor.h>

#include <cstdint>

namespace weft::llama {

constexpr std::int64_t group_size = 32;

/// A weight is its scale times its code less 128, or with four bits less 8. Byte j of a group then has code j in its
/// lower half and code j + 16 in its upper one. The rows lie in blocks, within which they take turns with four bytes.
struct Quantised {
  Tensor codes;   ///< It is u8: blocks by groups by 8 or 4 by a block's rows by 4.
  Tensor scales;  ///< Blocks by groups by a block's rows.
};

/// Writes a matrix of floats into `to`, from the row `first` on, and fills a short last group with zeros. Throws if it
/// has a weight that is not finite.
void quantise(const Tensor& matrix, const Quantised& to, std::int64_t first);

}  // namespace weft::llama
