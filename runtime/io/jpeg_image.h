#pragma once

#include "runtime/io/picture_file.h"

namespace weft {

constexpr std::string_view jpeg_magic = "\xFF\xD8\xFF";
constexpr PictureLimits jpeg_limits = {"JPEG", /*has_16_bits=*/false, /*has_alpha=*/false, 65500};
constexpr int default_jpeg_quality = 95;

/// Reads grey as H×W and colour as H×W×3 in RGB. Refuses CMYK, and data that the decoder would have to patch over.
Picture read_jpeg(InputFile& file);

/// Writes samples that are within `jpeg_limits` as a baseline file. The quality is from 1 to 100.
void write_jpeg(OutputFile& file, const Picture& picture, int quality);

}  // namespace weft
