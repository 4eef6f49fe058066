#pragma once

#include <weft/trace.h>

#include <cstdint>

namespace weft::llama {

/// How many rows of a matrix lie side by side for `integer_product`.
constexpr std::int64_t interleaved_rows = 16;

/// x·wᵀ on the CPU's instructions for bytes, for an x of f32 whose rows are as long as those of a Quantised matrix. It
/// rounds each group of x to 8 bits, sums a group's products as integers, and then scales them.
Value integer_product(const Value& x, const Value& codes, const Value& scales);

}  // namespace weft::llama
