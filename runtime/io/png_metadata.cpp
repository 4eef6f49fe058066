// Metadata chunks are parsed and written here, because libpng's handlers drop some ICC profiles, and derive gAMA and
// cHRM values that the file does not have.

#include "runtime/io/png_metadata.h"

#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "runtime/io/picture_file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

constexpr std::size_t max_profile_bytes = std::size_t{64} << 20;
/// PNG stores a fraction as an integer, scaled by this factor.
constexpr double fixed_point = 100'000;

std::uint32_t word_at(const std::string& data, std::size_t index) {
  return png_get_uint_32(reinterpret_cast<png_const_bytep>(data.data()) + 4 * index);
}

std::string word(std::uint32_t value) {
  std::string bytes(4, '\0');
  png_save_uint_32(reinterpret_cast<png_bytep>(bytes.data()), value);
  return bytes;
}

std::string fraction(double value) { return word(static_cast<std::uint32_t>(std::llround(value * fixed_point))); }

/// The chunk holds a name, a zero, the compression method, which is 0, and then the profile.
std::string unpack_profile(const std::string& data, const std::string& context) {
  const std::size_t start = std::min(data.find('\0'), data.size()) + 2;
  int status = start < data.size() && data[start - 1] == 0 ? Z_BUF_ERROR : Z_DATA_ERROR;
  for (std::size_t room = 1 << 16; status == Z_BUF_ERROR; room *= 4) {
    if (room > max_profile_bytes)
      fail(Error::bad_file, "{}: its colour profile passes the limit of {} bytes", context, max_profile_bytes);
    std::string profile(room, '\0');
    uLongf size = room;
    status = uncompress(reinterpret_cast<Bytef*>(profile.data()), &size,
                        reinterpret_cast<const Bytef*>(data.data() + start), data.size() - start);
    if (status == Z_OK) return profile.substr(0, size);
  }
  fail(Error::bad_file, "{}: its colour profile cannot be decompressed", context);
}

std::string pack_profile(const std::string& profile) {
  uLongf size = compressBound(profile.size());
  std::string packed(size, '\0');
  const int status = compress(reinterpret_cast<Bytef*>(packed.data()), &size,
                              reinterpret_cast<const Bytef*>(profile.data()), profile.size());
  if (status != Z_OK) fail_internal("zlib cannot compress a colour profile: {}", zError(status));
  return "ICC profile" + std::string(2, '\0') + packed.substr(0, size);
}

}  // namespace

PictureMetadata metadata_of(const std::vector<PngChunk>& chunks, const std::string& context) {
  PictureMetadata metadata;
  for (const PngChunk& chunk : chunks) {
    const std::string& data = chunk.data;
    const auto is = [&](std::string_view name, std::size_t size) {
      if (chunk.name == name && data.size() != size) {
        fail(Error::bad_file, "{}: its {} chunk has {} bytes, and must have {}", context, name, data.size(), size);
      }
      return chunk.name == name;
    };
    if (chunk.name == "iCCP") metadata.icc_profile = unpack_profile(data, context);
    if (chunk.name == "eXIf") metadata.exif = without_thumbnail(data);
    if (chunk.name.ends_with("Xt")) metadata.texts.push_back({chunk.name, data});
    if (is("sRGB", 1)) metadata.srgb_intent = data[0];
    if (is("gAMA", 4)) metadata.gamma = word_at(data, 0) / fixed_point;
    if (is("cICP", 4)) std::ranges::copy(data, metadata.code_points.emplace().begin());
    if (is("pHYs", 9)) metadata.density = {word_at(data, 0), word_at(data, 1), data[8] == PNG_RESOLUTION_METER};
    if (is("cHRM", 32)) {
      std::size_t next = 0;
      for (double& value : metadata.chromaticities.emplace()) value = word_at(data, next++) / fixed_point;
    }
  }
  return metadata;
}

std::vector<PngChunk> chunks_of(const PictureMetadata& metadata, bool is_grey) {
  std::vector<PngChunk> chunks;
  if (const auto& points = metadata.code_points) chunks.push_back({"cICP", {points->begin(), points->end()}});
  if (has_fitting_profile(metadata, is_grey)) chunks.push_back({"iCCP", pack_profile(metadata.icc_profile)});
  if (metadata.srgb_intent) chunks.push_back({"sRGB", std::string(1, static_cast<char>(*metadata.srgb_intent))});
  if (metadata.gamma) chunks.push_back({"gAMA", fraction(*metadata.gamma)});
  if (metadata.chromaticities) {
    chunks.push_back({"cHRM", ""});
    for (const double value : *metadata.chromaticities) chunks.back().data += fraction(value);
  }
  if (!metadata.exif.empty()) chunks.push_back({"eXIf", metadata.exif});
  if (const auto& density = metadata.density) {
    chunks.push_back({"pHYs", word(density->x) + word(density->y) + static_cast<char>(density->is_per_metre)});
  }
  for (const auto& [name, data] : metadata.texts) chunks.push_back({name, data});
  return chunks;
}

}  // namespace weft
