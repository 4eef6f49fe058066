#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <numeric>

#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;

namespace {

struct Layout {
  int colour = PNG_COLOR_TYPE_RGB;
  int depth = 8;
  bool interlaced = false;
  bool transparent = false;  ///< Whether there is a tRNS chunk.
  int width = 5, height = 3;
};

struct Sample {
  std::string bytes;
  Values expected;
};

/// A PNG of random samples, and what the specification says its pixels are. Its gAMA chunk must have no effect.
Sample make_png(const Layout& layout) {
  const bool indexed = layout.colour == PNG_COLOR_TYPE_PALETTE;
  const int levels = 1 << layout.depth;
  std::mt19937 random(layout.colour * 100 + layout.depth);
  const auto byte = [&] { return static_cast<png_byte>(random()); };
  Sample sample;

  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp self, png_bytep bytes, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(self))->append(bytes, bytes + count);
  };
  png_set_write_fn(png, &sample.bytes, append, [](png_structp) {});
  png_set_IHDR(png, info, layout.width, layout.height, layout.depth, layout.colour, layout.interlaced, 0, 0);
  png_set_gAMA(png, info, 0.7);

  std::vector<std::vector<int>> pixels(layout.width * layout.height, std::vector<int>(png_get_channels(png, info)));
  for (auto& pixel : pixels) std::ranges::generate(pixel, [&] { return random() % levels; });
  std::vector<png_color> palette(indexed ? levels : 0);
  std::vector<png_byte> alphas(palette.size() / 2);  // The entries after these are opaque.
  std::ranges::generate(palette, [&] { return png_color{byte(), byte(), byte()}; });
  std::ranges::generate(alphas, byte);
  const std::vector<int>& key = pixels[0];
  const auto key_at = [&](std::size_t channel) { return static_cast<png_uint_16>(key[channel % key.size()]); };
  png_color_16 key_colour{0, key_at(0), key_at(1), key_at(2), key_at(0)};
  if (indexed) png_set_PLTE(png, info, palette.data(), levels);
  if (layout.transparent) png_set_tRNS(png, info, alphas.data(), alphas.size(), indexed ? nullptr : &key_colour);

  std::vector<png_byte> stored;
  const int full = layout.depth == 16 ? 65535 : 255;
  const int scale = full / (levels - 1);
  for (const auto& pixel : pixels) {
    for (const int value : pixel) {
      if (layout.depth == 16) stored.push_back(value >> 8);
      stored.push_back(value & 255);
      if (!indexed) sample.expected.push_back(value * scale);
    }
    if (indexed) {
      const png_color colour = palette[pixel[0]];
      for (const int value : {colour.red, colour.green, colour.blue}) sample.expected.push_back(value);
      if (layout.transparent) sample.expected.push_back(pixel[0] < std::ssize(alphas) ? alphas[pixel[0]] : 255);
    } else if (layout.transparent) {
      sample.expected.push_back(pixel == key ? 0 : full);
    }
  }
  std::vector<png_bytep> rows(layout.height);
  for (int y = 0; y < layout.height; ++y) rows[y] = &stored[stored.size() / layout.height * y];
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, PNG_TRANSFORM_PACKING, nullptr);
  png_destroy_write_struct(&png, &info);
  return sample;
}

void check_reads(const Layout& layout) {
  INFO("colour ", layout.colour, ", depth ", layout.depth, ", interlaced ", layout.interlaced, ", tRNS ",
       layout.transparent, ", width ", layout.width);
  const Sample sample = make_png(layout);
  const Tensor image = read_bytes(sample.bytes);
  Shape shape{layout.height, layout.width};
  const std::int64_t channels = std::ssize(sample.expected) / (layout.height * layout.width);
  if (channels > 1) shape.push_back(channels);
  CHECK(image.shape() == shape);
  CHECK(image.type() == (layout.depth == 16 ? DType::u16 : DType::u8));
  CHECK(values_of(image) == sample.expected);
}

std::string big_endian(std::uint32_t value) {
  std::string bytes = little_endian(value, 4);
  return {bytes.rbegin(), bytes.rend()};
}

void repair_checksums(std::string& bytes) {
  const auto* data = reinterpret_cast<png_const_bytep>(bytes.data());
  for (std::size_t chunk = 8; chunk + 12 <= bytes.size();) {
    const std::size_t length = png_get_uint_32(data + chunk);
    if (chunk + length + 12 > bytes.size()) return;
    std::ranges::copy(big_endian(crc32(0, data + chunk + 4, length + 4)), &bytes[chunk + length + 8]);
    chunk += length + 12;
  }
}

std::string claiming(std::uint32_t width, std::uint32_t height) {
  std::string bytes = make_png({}).bytes;
  bytes.replace(16, 8, big_endian(width) + big_endian(height));
  repair_checksums(bytes);
  return bytes;
}

std::string chunk(const std::string& name, const std::string& data) {
  return big_endian(data.size()) + name + data + "....";
}

/// A sample with more chunks just before its pixels, and just after them.
std::string with_chunks(const std::string& before, const std::string& after = "") {
  std::string bytes = make_png({}).bytes;
  bytes.insert(bytes.rfind("IEND") - 4, after).insert(bytes.find("IDAT") - 4, before);
  repair_checksums(bytes);
  return bytes;
}

}  // namespace

TEST_CASE("every kind of PNG reads as its samples") {
  const std::pair<int, std::vector<int>> kinds[] = {{PNG_COLOR_TYPE_GRAY, {1, 2, 4, 8, 16}},
                                                    {PNG_COLOR_TYPE_PALETTE, {1, 2, 4, 8}},
                                                    {PNG_COLOR_TYPE_RGB, {8, 16}},
                                                    {PNG_COLOR_TYPE_GRAY_ALPHA, {8, 16}},
                                                    {PNG_COLOR_TYPE_RGB_ALPHA, {8, 16}}};
  for (const auto& [colour, depths] : kinds) {
    for (const int depth : depths) {
      for (const bool interlaced : {false, true}) {
        for (const auto& [width, height] : {std::pair{1, 1}, {5, 3}, {31, 9}}) {
          check_reads({colour, depth, interlaced, false, width, height});
          if (!(colour & PNG_COLOR_MASK_ALPHA)) check_reads({colour, depth, interlaced, true, width, height});
        }
      }
    }
  }
}

TEST_CASE("a planar image survives being written as a PNG") {
  const TempDir folder;
  const auto path = folder.path() / "image.PNG";
  for (const DType type : {DType::u8, DType::u16}) {
    for (const std::int64_t channels : {1, 2, 3, 4}) {
      const Tensor image = Tensor::random(type, {channels, 7, 31}, 1).permute({1, 2, 0});
      write_tensor(path, image);
      CHECK(read_tensor(path).shape() == (channels == 1 ? Shape{7, 31} : image.shape()));
      CHECK(values_of(read_tensor(path)) == values_of(image));
    }
  }
}

TEST_CASE("a PNG may be very wide, and very well compressed") {
  const TempDir folder;
  const Tensor image(DType::u8, {2, 1'000'001});
  std::fill_n(image.data<char>(), image.size(), 0);
  write_tensor(folder.path() / "wide.png", image);
  CHECK(bytes_of(read_tensor(folder.path() / "wide.png")) == bytes_of(image));
}

TEST_CASE("a PNG may carry a large ancillary chunk") {
  Sample sample = make_png({});
  constexpr int length = 9'000'000;
  sample.bytes.insert(33, big_endian(length) + "tEXt" + std::string(length + 4, 'a'));
  repair_checksums(sample.bytes);
  CHECK(values_of(read_bytes(sample.bytes)) == sample.expected);
}

TEST_CASE("a picture's metadata is read, and written back") {
  const std::string profile = bytes_of(Tensor::random(DType::u8, {100'000}, 1)), exif = "MM and so on";
  std::string packed(200'000, '\0'), primaries;
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(profile.data()),
           profile.size());
  for (int i = 1; i <= 8; ++i) primaries += big_endian(6250 * i);
  const std::vector<std::string> chunks = {
      chunk("sRGB", "\2"),           chunk("cHRM", primaries),
      chunk("cICP", "\x09\x10\2\1"), chunk("pHYs", big_endian(2835) + big_endian(5670) + "\1"),
      chunk("iTXt", "XMP"),          chunk("zTXt", "raw")};
  const TempDir folder;
  write_file(folder.path() / "in.png",
             with_chunks(std::accumulate(chunks.begin(), chunks.end(),
                                         chunk("iCCP", "name" + std::string(2, '\0') + packed.substr(0, size))),
                         chunk("eXIf", exif)));
  PictureMetadata expected{.icc_profile = profile,
                           .srgb_intent = 2,
                           .gamma = 0.7,
                           .chromaticities = {{0.0625, 0.125, 0.1875, 0.25, 0.3125, 0.375, 0.4375, 0.5}},
                           .code_points = {{9, 16, 2, 1}},
                           .exif = exif,
                           .density = {{2835, 5670, true}},
                           .texts = {{"iTXt", "XMP"}, {"zTXt", "raw"}}};
  TensorFile file = read_tensor_file(folder.path() / "in.png");
  CHECK((file.picture == expected));

  file.path = folder.path() / "out.png";
  write_tensors({file});
  CHECK((read_tensor_file(file.path).picture == expected));
  const std::string written = read_file(file.path, 1 << 20);
  for (const std::string& part : chunks) CHECK(written.find(part.substr(0, part.size() - 4)) < written.find("IDAT"));

  file.tensor = file.tensor.slice(2, 0, 1);
  write_tensors({file});
  expected.icc_profile.clear();  // It is not for grey.
  CHECK((read_tensor_file(file.path).picture == expected));
}

TEST_CASE("many chunks of text are kept or refused, and never dropped") {
  const auto with_texts = [](int count) {
    std::string texts;
    for (int i = 0; i < count; ++i) texts += chunk("tEXt", "a");
    return with_chunks(texts);
  };
  CHECK(read_tensor_file(FilledPipe(with_texts(2000)).path()).picture.value_or(PictureMetadata()).texts.size() == 2000);
  CHECK_ERROR(read_bytes(with_texts(9000)), "the limit of 4096 chunks");
}

TEST_CASE("an animation is refused, unless it is one picture") {
  const auto control = [](int frames) { return chunk("acTL", big_endian(frames) + big_endian(0)); };
  const std::string frame = chunk("fcTL", std::string(26, '\0'));
  CHECK_ERROR(read_bytes(with_chunks(control(3) + frame)), "an animation of 3 pictures");
  CHECK_ERROR(read_bytes(with_chunks(control(1), frame)), "an animation of 2 pictures");
  CHECK(values_of(read_bytes(with_chunks(control(1) + frame))) == make_png({}).expected);
}

TEST_CASE("a bad PNG is refused") {
  CHECK_ERROR(read_bytes(with_chunks(chunk("pHYs", "abc"))), "its pHYs chunk has 3 bytes, and must have 9");
  CHECK_ERROR(read_bytes(with_chunks(chunk("iCCP", "abc"))), "its colour profile cannot be decompressed");
  for (const int depth : {2, 8}) {
    std::string bytes = make_png({PNG_COLOR_TYPE_PALETTE, depth}).bytes;
    bytes.replace(bytes.find("PLTE") - 4, 12 + (3 << depth), chunk("PLTE", "abc"));
    repair_checksums(bytes);
    CHECK_ERROR(read_bytes(bytes), "and the palette's size is 1");
  }
  CHECK_ERROR(read_bytes(claiming(30000, 20000)), "30000x20000 pixels need at least 1744186 bytes");
  CHECK_ERROR(read_tensor(FilledPipe(claiming(0x7fffffff, 1)).path()), "2147483647x1 pixels need at least");
  CHECK_ERROR(read_bytes(claiming(5, 4)), "sample: the PNG file is damaged: Not enough image data");
  CHECK_ERROR(read_bytes(claiming(0, 3)), "Image width is zero");

  const std::string valid = make_png({PNG_COLOR_TYPE_PALETTE, 2, true, true}).bytes;
  std::string damaged = valid;
  damaged[damaged.find("tRNS") + 4] ^= 1;
  CHECK_ERROR(read_bytes(damaged), "tRNS: CRC error");
  check_truncations(valid);
  check_mutations(valid, repair_checksums);
}

TEST_CASE("a tall picture is written whole, and small if it repeats itself") {
  const TempDir folder;
  const Tensor noise = Tensor::random(DType::u16, {301, 210, 3}, 1), pattern(DType::u16, noise.shape());
  for (int x = 0; x < 210; x += 7) pattern.slice(1, x, 7).copy_from(noise.slice(1, 0, 7));
  for (const Tensor& image : {noise, pattern}) {
    write_tensor(folder.path() / "a.png", image);
    CHECK(bytes_of(read_tensor(folder.path() / "a.png")) == bytes_of(image));
  }
  CHECK(std::filesystem::file_size(folder.path() / "a.png") < pattern.bytes() / 5);
}
