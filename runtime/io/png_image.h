#pragma once

#include "runtime/io/picture_file.h"

namespace weft {

constexpr std::string_view png_magic = "\x89PNG";
constexpr PictureLimits png_limits = {"PNG", /*has_16_bits=*/true, /*has_alpha=*/true, 0x7FFFFFFF};

/// Reads the samples as they are stored, with no gamma: H×W if grey and opaque, or else H×W×C. Refuses an animation.
Picture read_png(InputFile& file);

/// Writes samples that are within `png_limits`.
void write_png(OutputFile& file, const Picture& picture);

}  // namespace weft
