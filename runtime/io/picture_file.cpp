#include "runtime/io/picture_file.h"

#include <algorithm>

#include "runtime/io/elements.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element_type.h"
#include "runtime/tensor/shape.h"

namespace weft {

void check_picture(const std::filesystem::path& path, DType type, const Shape& shape, const PictureLimits& limits) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    fail(Error::bad_tensor, "{}: a {} file cannot hold {}: {}; write a {} file instead", path.string(), limits.format,
         describe(type, shape), rule, element_type(type).npy.empty() ? ".safetensors" : ".npy");
  };
  require(type == DType::u8 || (limits.has_16_bits && type == DType::u16),
          limits.has_16_bits ? "it takes u8 or u16" : "it takes u8");
  require(shape.size() == 2 || shape.size() == 3, "it takes HxW or HxWxC");
  const std::int64_t channels = channels_of(shape);
  require(channels == 1 || channels == 3 || (limits.has_alpha && (channels == 2 || channels == 4)),
          limits.has_alpha ? "it takes 1 to 4 channels" : "it takes 1 or 3 channels, with no alpha as PNG has");
  require(std::min(shape[0], shape[1]) >= 1 && std::max(shape[0], shape[1]) <= limits.max_side,
          fmt::format("its sides are 1 to {} pixels", limits.max_side));
}

void check_claimed_size(InputFile& file, std::int64_t width, std::int64_t height, std::uint64_t least_bytes) {
  const std::uint64_t size = file.size() ? *file.size() : file.position() + file.peek(least_bytes).size();
  if (size >= least_bytes) return;
  fail(Error::bad_file, "{}: the file is cut off or oversized: {}x{} pixels need at least {} bytes, but it has {}",
       file.path().string(), width, height, least_bytes, size);
}

Tensor allocate_picture(const InputFile& file, DType type, std::int64_t width, std::int64_t height, int channels) {
  return allocate_declared(file, type, channels > 1 ? Shape{height, width, channels} : Shape{height, width});
}

bool has_fitting_profile(const PictureMetadata& metadata, bool is_grey) {
  constexpr std::size_t colour_space_offset = 16;
  const std::string_view profile = metadata.icc_profile;
  const bool is_for_grey = profile.substr(std::min(colour_space_offset, profile.size())).starts_with("GRAY");
  return !profile.empty() && is_for_grey == is_grey;
}

// Exif data is a TIFF file whose second directory describes the thumbnail. Nothing is moved, because cameras' private
// tags hold offsets that a library which rewrites the data cannot know of.
std::string without_thumbnail(std::string exif) {
  constexpr std::size_t entry_bytes = 12;
  const bool is_big_endian = exif.starts_with("MM");
  const auto number = [&](std::size_t at, std::size_t bytes) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8 | static_cast<unsigned char>(exif[at + (is_big_endian ? i : bytes - 1 - i)]);
    return value;
  };
  const auto end_of_entries = [&](std::size_t directory) { return directory + 2 + entry_bytes * number(directory, 2); };
  const std::size_t link = end_of_entries(number(4, 4)), second = number(link, 4);
  if (number(2, 2) != 42 || second == 0) return exif;

  // A thumbnail is a JPEG file or a strip of pixels, and each has a tag for its offset and one for its length.
  std::size_t offset = 0, length = 0;
  for (std::size_t entry = second + 2; entry < end_of_entries(second); entry += entry_bytes) {
    constexpr std::size_t short_type = 3;
    const std::size_t tag = number(entry, 2), value = number(entry + 8, number(entry + 2, 2) == short_type ? 2 : 4);
    if (tag == 0x201 || tag == 0x111) offset = value;
    if (tag == 0x202 || tag == 0x117) length = value;
  }
  exif.replace(link, 4, 4, '\0');
  if (offset < link + 4 || offset >= exif.size()) return exif;
  return offset + length >= exif.size() ? exif.erase(offset) : exif.replace(offset, length, length, '\0');
}

}  // namespace weft
