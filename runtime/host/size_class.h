#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace weft {

/// Pools round a size up to one of four classes for each power of two, so that similar requests reuse blocks.
struct SizeClass {
  std::size_t bytes;
  std::size_t index;  ///< Counts up from 0, for 256 bytes.
};

/// More than any machine has, and small enough to round up without overflow.
inline constexpr std::size_t max_block_bytes = std::size_t{1} << 56;

constexpr SizeClass size_class(std::size_t bytes) {
  const std::size_t last = std::max<std::size_t>(bytes, 256) - 1;
  const std::size_t shift = std::bit_width(last) - 3;
  const std::size_t steps = (last >> shift) + 1;  // From 5 to 8.
  return {.bytes = steps << shift, .index = 4 * (shift - 5) + steps - 8};
}

}  // namespace weft
