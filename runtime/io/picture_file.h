#pragma once

// What the formats of pictures have in common.

#include <weft/picture.h>
#include <weft/tensor.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/io/file.h"

namespace weft {

struct Picture {
  Tensor samples;
  PictureMetadata metadata;
};

/// The pictures that a format can hold.
struct PictureLimits {
  std::string_view format;
  bool has_16_bits;
  bool has_alpha;
  std::int64_t max_side;
};

/// Of a picture that is H×W or H×W×C.
inline std::int64_t channels_of(const Shape& shape) { return shape.size() == 3 ? shape[2] : 1; }

/// Throws unless the format can hold such a tensor.
void check_picture(const std::filesystem::path& path, DType type, const Shape& shape, const PictureLimits& limits);

/// Refuses a header that claims more pixels than the file could hold, which takes `least_bytes` at the best
/// compression.
void check_claimed_size(InputFile& file, std::int64_t width, std::int64_t height, std::uint64_t least_bytes);

/// Allocates H×W for one channel, or else H×W×C.
Tensor allocate_picture(const InputFile& file, DType type, std::int64_t width, std::int64_t height, int channels);

/// Leaves out a profile for grey from a colour picture, and the reverse, since readers would reject it.
bool has_fitting_profile(const PictureMetadata& metadata, bool is_grey);

/// Erases the thumbnail from Exif data, since it would go on showing the picture as it was before a pipeline changed
/// it.
std::string without_thumbnail(std::string exif);

}  // namespace weft
