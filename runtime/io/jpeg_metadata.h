#pragma once

#include <weft/picture.h>

#include <string>
#include <vector>

namespace weft {

struct JpegMarker {
  int code;
  std::string data;
};

/// The markers that hold a picture's metadata: APP1, APP2 and COM.
inline constexpr int jpeg_metadata_markers[] = {0xE1, 0xE2, 0xFE};

/// Ignores a marker of any other use. Throws if a part of the colour profile is missing, with `context` before the
/// cause.
PictureMetadata metadata_of(const std::vector<JpegMarker>& markers, const std::string& context);

/// Leaves out what JPEG has no marker for. Throws for metadata that is too large for its marker.
std::vector<JpegMarker> markers_of(const PictureMetadata& metadata, bool is_grey, const std::string& context);

}  // namespace weft
