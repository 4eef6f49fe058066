#pragma once

#include <weft/picture.h>

#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct PngChunk {
  std::string name;
  std::string data;
};

/// The names of the chunks that hold a picture's metadata.
inline constexpr std::string_view png_metadata_chunks[] = {"iCCP", "sRGB", "gAMA", "cHRM", "cICP",
                                                           "eXIf", "pHYs", "tEXt", "zTXt", "iTXt"};

/// Ignores a chunk of any other name. Throws for a malformed one, with `context` before the cause.
PictureMetadata metadata_of(const std::vector<PngChunk>& chunks, const std::string& context);

/// Leaves out a colour profile that does not fit.
std::vector<PngChunk> chunks_of(const PictureMetadata& metadata, bool is_grey);

}  // namespace weft
