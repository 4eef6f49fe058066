#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

/// A run of pixels in two layouts: with each pixel's channels side by side, and with a plane for each channel.
struct PixelRun {
  static constexpr std::int64_t most_channels = 4;

  std::size_t sample_bytes;  ///< 1, 2 or 4.
  std::int64_t channels;     ///< From 2 to `most_channels`.
  std::int64_t count;
  std::int64_t plane_stride;  ///< In bytes.
  bool to_planes;
};

/// Copies a run from one of its layouts to the other, in vectors. The two must not overlap.
void copy_pixels(const PixelRun& run, char* to, const char* from);

}  // namespace weft
