#pragma once

#include <weft/picture.h>
#include <weft/tensor.h>

#include <string_view>

#include "runtime/io/file.h"

namespace weft {

constexpr std::string_view png_magic = "\x89PNG";

struct Picture {
  Tensor samples;
  PictureMetadata metadata;
};

/// Reads the samples as they are stored, with no gamma: H×W if grey and opaque, or else H×W×C. Refuses an animation.
Picture read_png(InputFile& file);

/// Throws unless a PNG file can hold such a tensor.
void check_png(const std::filesystem::path& path, DType type, const Shape& shape);

/// Writes samples that `check_png` accepts.
void write_png(OutputFile& file, const Picture& picture);

}  // namespace weft
