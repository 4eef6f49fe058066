// Weights of 8 or 4 bits, in groups along each row that share a scale.
#pragma once

#include <weft/tensor.h>

#include <cstdint>

namespace weft::llama {

constexpr std::int64_t group_size = 32;

/// With 8 bits, `codes` is i8, rows by groups by 32, and a weight is its code times its scale. With 4 it is u8, rows by
/// groups by 16. Byte j then has weight j in its lower half and weight j + 16 in its upper one, each 8 too large.
struct Quantised {
  Tensor codes;
  Tensor scales;  ///< Rows by groups by 1.
};

/// Writes the rows of a matrix of floats into those of `to`. Throws if it has a weight that is not finite.
void quantise(const Tensor& matrix, const Quantised& to);

}  // namespace weft::llama
