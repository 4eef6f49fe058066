#pragma once

// The error of a running float sum grows with the number of terms, and an f32 stops counting ones at 2²⁴. So a long sum
// is taken in blocks, which are added by compensated summation. The Func stays one plain sum for schedules, tensor
// cores and rfactor, and dsl/kernel/lower/floats/blocked_sums.h forms the blocks during lowering.

#include <Halide.h>

#include <string>
#include <string_view>

namespace weft::ops {

/// The most terms that are summed without blocks, in a matrix product and in one lane of a reduction. A longer sum has
/// blocks of a quarter of this length. A product is compute-bound, so it can afford fewer blocks.
inline constexpr int longest_product_run = 2048;
inline constexpr int longest_reduction_run = 256;

/// The mark is a trace tag, since that is the only annotation that Halide lets a Func carry.
inline constexpr std::string_view longest_run_tag = "longest run: ";

/// Marks a Func to be summed in blocks if it has more terms than `longest_run`. Each update must add a float to it.
inline void block_if_long(Halide::Func sum, int longest_run) {
  sum.add_trace_tag(std::string(longest_run_tag) + std::to_string(longest_run));
}

}  // namespace weft::ops
