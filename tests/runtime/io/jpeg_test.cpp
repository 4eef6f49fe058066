// The files to read are made with libjpeg directly, and the right pixels are those that it was given.

#include <cmath>
#include <cstdio>
#include <cstdlib>

// clang-format off
#include <jpeglib.h>
// clang-format on

#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;
using namespace std::string_literals;

namespace {

/// Smooth enough to survive subsampling, and unlike in each channel and direction.
Tensor waves(std::int64_t height, std::int64_t width, std::int64_t channels) {
  const Tensor image(DType::u8, channels > 1 ? Shape{height, width, channels} : Shape{height, width});
  auto* sample = image.data<std::uint8_t>();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (int c = 0; c < channels; ++c) *sample++ = std::lround(128 + 90 * std::sin(0.03 * x + 0.02 * y + 2 * c));
    }
  }
  return image;
}

double largest_difference(const Tensor& a, const Tensor& b) {
  REQUIRE(describe(a) == describe(b));
  const Values left = values_of(a), right = values_of(b);
  double largest = 0;
  for (std::size_t i = 0; i < left.size(); ++i) largest = std::max(largest, std::abs(left[i] - right[i]));
  return largest;
}

struct Layout {
  std::array<int, 2> sampling = {1, 1};
  bool progressive = false;
  bool arithmetic = false;
  unsigned restart_interval = 0;
  std::vector<std::pair<int, std::string>> markers;
  std::string profile;
};

std::string encode(const Tensor& image, const Layout& layout = {}) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_height = image.shape()[0];
  jpeg.image_width = image.shape()[1];
  jpeg.input_components = image.rank() == 3 ? static_cast<int>(image.shape()[2]) : 1;
  jpeg.in_color_space = jpeg.input_components == 1 ? JCS_GRAYSCALE : jpeg.input_components == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg.comp_info[0].h_samp_factor = layout.sampling[0];
  jpeg.comp_info[0].v_samp_factor = layout.sampling[1];
  jpeg.arith_code = layout.arithmetic;
  jpeg.restart_interval = layout.restart_interval;
  if (layout.progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (const auto& [code, data] : layout.markers)
    jpeg_write_marker(&jpeg, code, reinterpret_cast<const JOCTET*>(data.data()), data.size());
  if (!layout.profile.empty())
    jpeg_write_icc_profile(&jpeg, reinterpret_cast<const JOCTET*>(layout.profile.data()), layout.profile.size());
  for (std::int64_t y = 0; y < image.shape()[0]; ++y) {
    JSAMPROW row = image.data<JSAMPLE>() + y * image.strides()[0];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::string file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

std::string entry(int tag, int type, int value) {
  return little_endian(tag, 2) + little_endian(type, 2) + little_endian(1, 4) + little_endian(value, 4);
}

/// Exif data that says to turn the picture by a quarter, up to its link to the next directory.
const std::string turned = "II*\0"s + little_endian(8, 4) + little_endian(1, 2) + entry(0x112, 3, 6);

}  // namespace

TEST_CASE("every kind of JPEG file reads as the pixels that it was made from") {
  for (const auto& [height, width] : {std::pair{1, 1}, {17, 33}, {50, 7}}) {
    for (const std::array<int, 2> sampling : {std::array{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}}) {
      for (const int channels : {1, 3}) {
        for (int kind = 0; kind < 4; ++kind) {
          INFO(width, "x", height, "x", channels, " at ", sampling[0], "x", sampling[1], " of kind ", kind);
          const Tensor image = waves(height, width, channels);
          const Layout layout{sampling, kind == 1, kind == 2, kind == 3 ? 2U : 0U};
          CHECK(largest_difference(read_bytes(encode(image, layout)), image) <= 8);
        }
      }
    }
  }
}

TEST_CASE("a JPEG file is written at the quality given, by any spelling of its extension") {
  const TempDir folder;
  for (const int channels : {1, 3}) {
    const Tensor image = waves(45, 67, channels);
    std::uintmax_t smaller = 0;
    for (const auto& [name, quality] : {std::pair{"a.jpg", 10}, {"a.JPEG", 80}, {"a.Jpg", 100}}) {
      write_tensors({{.path = folder.path() / name, .tensor = image, .quality = quality}});
      CHECK(read_file(folder.path() / name, 1 << 20).starts_with("\xFF\xD8\xFF"));
      CHECK(std::filesystem::file_size(folder.path() / name) > smaller);
      smaller = std::filesystem::file_size(folder.path() / name);
    }
    CHECK(largest_difference(read_tensor(folder.path() / "a.Jpg"), image) <= 4);
  }
  const Tensor planes = waves(45, 67, 3).permute({2, 0, 1}).dense();
  write_tensor(folder.path() / "b.jpg", planes.permute({1, 2, 0}));
  CHECK(largest_difference(read_tensor(folder.path() / "b.jpg"), waves(45, 67, 3)) <= 6);

  const auto write = [&](const char* name, const Tensor& image, std::optional<int> quality = {}) {
    write_tensors({{.path = folder.path() / name, .tensor = image, .quality = quality}});
  };
  CHECK_ERROR(write("c.jpg", waves(2, 2, 3), 101), "the quality is 101, and must be from 1 to 100");
  CHECK_ERROR(write("c.png", waves(2, 2, 3), 90), "only a JPEG file has one");
  CHECK_ERROR(write("c.jpg", waves(2, 2, 4)), "1 or 3 channels");
  CHECK_ERROR(write("c.jpg", waves(1, 65501, 1)), "its sides are 1 to 65500 pixels");
  CHECK_ERROR(write("c.jpg", Tensor(DType::u16, {2, 2})), "it takes u8");
  CHECK_FALSE(std::filesystem::exists(folder.path() / "c.jpg"));
}

TEST_CASE("orientation, colour profile and text survive JPEG and PNG, and a thumbnail does not") {
  const TempDir folder;
  const std::string thumbnail = "the picture as it was";
  const std::string second = little_endian(2, 2) + entry(0x201, 4, 56) + entry(0x202, 4, 21) + little_endian(0, 4);
  const std::string exif = turned + little_endian(26, 4) + second + thumbnail;
  const std::string profile = bytes_of(Tensor::random(DType::u8, {150'000}, 1));
  const std::string xmp = "http://ns.adobe.com/xap/1.0/\0<x/>"s;
  write_file(folder.path() / "0.jpg",
             encode(waves(9, 9, 3), {.sampling = {2, 1},
                                     .markers = {{0xE1, "Exif\0\0"s + exif}, {0xE1, xmp}, {0xFE, "a remark"}},
                                     .profile = profile}));
  TensorFile file = read_tensor_file(folder.path() / "0.jpg");
  CHECK(file.picture.value().chroma_subsampling == std::array{2, 1});
  for (const char* name : {"1.jpg", "2.png", "3.jpg"}) {
    file.path = folder.path() / name;
    write_tensors({file});
    file = read_tensor_file(file.path);
    CHECK(file.picture.value().exif.starts_with(turned + little_endian(0, 4)));
    CHECK(file.picture.value().icc_profile == profile);
    const std::string bytes = read_file(file.path, 1 << 20);
    for (const char* text : {"<x/>", "a remark"}) CHECK(bytes.find(text) != std::string::npos);
    CHECK(bytes.find(thumbnail) == std::string::npos);
  }
  CHECK(read_tensor_file(folder.path() / "1.jpg").picture.value().chroma_subsampling == std::array{2, 1});
}

TEST_CASE("a JPEG file that is cut off, damaged or unsupported is refused with the cause") {
  for (const bool progressive : {false, true}) {
    const std::string exif = "Exif\0\0"s + turned + little_endian(0, 4);
    const std::string bytes = encode(waves(19, 21, 3), {.progressive = progressive, .markers = {{0xE1, exif}}});
    check_truncations(bytes);
    check_mutations(bytes);
    CHECK(bytes_of(read_bytes(bytes + "a video that a phone appended")) == bytes_of(read_bytes(bytes)));
    CHECK_ERROR(read_bytes(bytes.substr(0, bytes.size() - 12) + "\xFF\xD9"), "the JPEG file is damaged");
  }
  CHECK_ERROR(read_bytes(encode(waves(8, 8, 4))), "is CMYK");

  const std::string plain = encode(waves(8, 8, 1));
  const std::size_t frame = plain.find("\xFF\xC0");
  CHECK_ERROR(read_bytes(std::string(plain).replace(frame + 4, 1, "\x0C")), "convert a lossless or 12-bit JPEG file");
  CHECK_ERROR(read_bytes(std::string(plain).replace(frame + 5, 4, "\xF0\x01\xF0\x01")), "cut off or oversized");
}
