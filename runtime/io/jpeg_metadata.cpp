#include "runtime/io/jpeg_metadata.h"

#include <algorithm>
#include <map>

#include "runtime/io/picture_file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t max_marker_bytes = 65533;

/// A use of a marker, which is known by the start of its data.
struct Segment {
  int code;
  std::string_view start;

  bool is(const JpegMarker& marker) const { return marker.code == code && marker.data.starts_with(start); }
  std::string content_of(const JpegMarker& marker) const { return marker.data.substr(start.size()); }
};

constexpr Segment exif = {0xE1, "Exif\0\0"sv};
/// Each part of a profile starts with two more bytes: its number, from 1, and the count of parts.
constexpr Segment profile_part = {0xE2, "ICC_PROFILE\0"sv};

/// The segments that `PictureMetadata` holds as PNG's chunks of text, with the start of such a chunk.
constexpr struct {
  Segment segment;
  std::string_view chunk, start;
} texts[] = {{{0xE1, "http://ns.adobe.com/xap/1.0/\0"sv}, "iTXt", "XML:com.adobe.xmp\0\0\0\0\0"sv},
             {{0xFE, ""}, "tEXt", "Comment\0"sv}};

std::string join_profile(const std::vector<JpegMarker>& markers, const std::string& context) {
  std::map<int, std::string> parts;
  int count = 0;
  for (const JpegMarker& marker : markers) {
    const std::string part = profile_part.is(marker) ? profile_part.content_of(marker) : "";
    if (part.size() < 2) continue;
    parts.emplace(static_cast<unsigned char>(part[0]), part.substr(2));
    count = static_cast<unsigned char>(part[1]);
  }
  if (std::ssize(parts) < count)
    fail(Error::bad_file, "{}: it has {} of the {} parts of its colour profile", context, parts.size(), count);
  std::string profile;
  for (const auto& [number, part] : parts) profile += part;
  return profile;
}

}  // namespace

PictureMetadata metadata_of(const std::vector<JpegMarker>& markers, const std::string& context) {
  PictureMetadata metadata{.icc_profile = join_profile(markers, context)};
  for (const JpegMarker& marker : markers) {
    if (exif.is(marker) && metadata.exif.empty()) metadata.exif = without_thumbnail(exif.content_of(marker));
    for (const auto& [segment, chunk, start] : texts) {
      if (!segment.is(marker)) continue;
      const std::string content = segment.content_of(marker);  // PNG's text may hold no zero.
      metadata.texts.push_back({std::string(chunk), std::string(start) + content.substr(0, content.find('\0'))});
    }
  }
  return metadata;
}

std::vector<JpegMarker> markers_of(const PictureMetadata& metadata, bool is_grey, const std::string& context) {
  std::vector<JpegMarker> markers;
  const auto check_size = [&](std::string_view what, std::size_t bytes, std::size_t limit) {
    if (bytes <= limit) return;
    throw Error(Error::cannot_write,
                fmt::format("{}: its {} has {} bytes, and the limit is {}", context, what, bytes, limit),
                "write a PNG file instead");
  };
  const auto add = [&](const Segment& segment, const std::string& content, std::string_view what) {
    check_size(what, content.size(), max_marker_bytes - segment.start.size());
    markers.push_back({segment.code, std::string(segment.start) + content});
  };
  if (!metadata.exif.empty()) add(exif, metadata.exif, "Exif data");
  for (const PictureMetadata::Text& text : metadata.texts) {
    for (const auto& [segment, chunk, start] : texts) {
      if (text.chunk == chunk && text.data.starts_with(start)) add(segment, text.data.substr(start.size()), "text");
    }
  }
  if (!has_fitting_profile(metadata, is_grey)) return markers;
  constexpr std::size_t part_bytes = max_marker_bytes - profile_part.start.size() - 2;
  const std::string& profile = metadata.icc_profile;
  check_size("colour profile", profile.size(), 255 * part_bytes);
  const std::size_t count = (profile.size() + part_bytes - 1) / part_bytes;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string numbers = {static_cast<char>(i + 1), static_cast<char>(count)};
    add(profile_part, numbers + profile.substr(i * part_bytes, part_bytes), "colour profile");
  }
  return markers;
}

}  // namespace weft
