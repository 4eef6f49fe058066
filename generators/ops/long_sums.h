#pragma once

// The error of a running float sum grows with its terms, and an f32 stops counting ones at 2²⁴. So a long sum is taken
// in blocks, whose results are added with compensation. The Func stays one plain sum, for schedules, tensor cores and
// rfactor to see, and dsl/kernel/lower/floats/blocked_sums.h forms the blocks inside whatever loops it is given.

#include <Halide.h>

#include <string>
#include <string_view>

namespace weft::ops {

/// The most terms that are added one after another, in a product of matrices and in one lane of a reduction. Past
/// that, a block has a quarter as many. A product is limited by arithmetic, so it can afford fewer blocks.
inline constexpr int longest_product_run = 2048;
inline constexpr int longest_reduction_run = 256;

/// A trace tag is the one note that Halide lets a Func carry.
inline constexpr std::string_view longest_run_tag = "longest run: ";

/// Has a Func summed in blocks where it has more terms than `longest_run`. Each of its updates must add a float to it.
inline void block_if_long(Halide::Func sum, int longest_run) {
  sum.add_trace_tag(std::string(longest_run_tag) + std::to_string(longest_run));
}

}  // namespace weft::ops
