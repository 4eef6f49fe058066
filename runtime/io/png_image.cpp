// libpng's error callback must not return, so ours throws through libpng. That is safe because the png_struct owns all
// of libpng's memory, and C code has unwind tables on 64-bit Linux.

#include "runtime/io/png_image.h"

#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <functional>
#include <span>

#include "runtime/io/elements.h"
#include "runtime/io/png_metadata.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// No deflate stream expands by more than this.
constexpr double max_deflate_ratio = 1032;
/// Several times as fast as zlib's default, for files that are a little larger.
constexpr int compression_level = 3;
/// The rows on which two ways to compress a picture are tried come in this many bands of `band_rows`.
constexpr int trial_bands = 4;
constexpr int band_rows = 16;
/// libpng copies its whole list for each chunk that it keeps, so an unlimited number would take quadratic time.
constexpr int max_kept_chunks = 4096;

/// libpng's state for reading or writing one file.
class Png {
 public:
  explicit Png(InputFile& file) : reading_(true), context_(file.path().string() + ": the PNG file is damaged") {
    set_up(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning));
    png_set_read_fn(png_, &file, on_read);
  }

  using Sink = std::function<void(std::string_view)>;

  Png(const std::filesystem::path& path, Sink sink)
      : reading_(false), context_(path.string() + ": cannot write the PNG file"), sink_(std::move(sink)) {
    set_up(png_create_write_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning));
    png_set_write_fn(png_, &sink_, on_write, [](png_structp) {});
  }

  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() { release(); }

  operator png_structp() const { return png_; }
  png_infop info() const { return info_; }
  const std::string& context() const { return context_; }

 private:
  void set_up(png_structp png) {
    png_ = png;
    info_ = png_create_info_struct(png_);
    if (!info_) {
      release();
      fail_internal("libpng {} failed to start", png_get_libpng_ver(nullptr));
    }
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }

  void release() {
    if (reading_) {
      png_destroy_read_struct(&png_, &info_, nullptr);
    } else {
      png_destroy_write_struct(&png_, &info_);
    }
  }

  [[noreturn]] static void on_error(png_structp png, const char* message) {
    const Png& self = *static_cast<Png*>(png_get_error_ptr(png));
    fail(self.reading_ ? Error::bad_file : Error::cannot_write, "{}: {}{}", self.context_, message, self.last_warning_);
  }

  /// libpng gives the details of an error in a warning just before it, so keep the last warning.
  static void on_warning(png_structp png, const char* message) {
    static_cast<Png*>(png_get_error_ptr(png))->last_warning_ = fmt::format(" ({})", message);
  }

  static void on_read(png_structp png, png_bytep to, std::size_t count) {
    InputFile& file = *static_cast<InputFile*>(png_get_io_ptr(png));
    if (file.read(to, count) == count) return;
    fail(Error::bad_file, "{}: the file is cut off: it ends inside the PNG data, after {} bytes", file.path().string(),
         file.position());
  }

  static void on_write(png_structp png, png_bytep bytes, std::size_t count) {
    (*static_cast<Sink*>(png_get_io_ptr(png)))({reinterpret_cast<const char*>(bytes), count});
  }

  bool reading_;
  std::string context_;
  Sink sink_;
  std::string last_warning_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

Tensor allocate_image(InputFile& file, const Png& png) {
  const png_uint_32 width = png_get_image_width(png, png.info()), height = png_get_image_height(png, png.info());
  const double stored_bytes = static_cast<double>(png_get_rowbytes(png, png.info())) * height;
  check_claimed_size(file, width, height, static_cast<std::uint64_t>(stored_bytes / max_deflate_ratio));
  const int colour_type = png_get_color_type(png, png.info());
  const bool has_alpha = (colour_type & PNG_COLOR_MASK_ALPHA) || png_get_valid(png, png.info(), PNG_INFO_tRNS);
  return allocate_picture(file, png_get_bit_depth(png, png.info()) == 16 ? DType::u16 : DType::u8, width, height,
                          (colour_type & PNG_COLOR_MASK_COLOR ? 3 : 1) + has_alpha);
}

void keep_chunk(const Png& png, std::string_view name) {
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                              reinterpret_cast<png_const_bytep>(std::string(name).c_str()), 1);
}

std::vector<PngChunk> kept_chunks(const Png& png) {
  png_unknown_chunkp first = nullptr;
  const int count = png_get_unknown_chunks(png, png.info(), &first);
  if (count > max_kept_chunks)
    fail(Error::bad_file, "{}: it passes the limit of {} chunks of metadata", png.context(), max_kept_chunks);
  std::vector<PngChunk> chunks;
  for (const png_unknown_chunk& chunk : std::span(first, count)) {
    chunks.push_back({reinterpret_cast<const char*>(chunk.name), {chunk.data, chunk.data + chunk.size}});
  }
  return chunks;
}

/// Expects the chunks before the pixels to have been read. Without an fcTL chunk among them, the pixels are a still
/// image that counts in addition to the animation's frames.
void refuse_animation(const InputFile& file, const Png& png) {
  const std::vector<PngChunk> chunks = kept_chunks(png);
  const auto control = std::ranges::find(chunks, "acTL", &PngChunk::name);
  if (control == chunks.end() || control->data.size() < 4) return;
  const std::uint64_t frames = std::uint64_t{png_get_uint_32(reinterpret_cast<png_const_bytep>(control->data.data()))} +
                               (std::ranges::count(chunks, "fcTL", &PngChunk::name) == 0);
  if (frames <= 1) return;
  throw Error(Error::bad_file,
              fmt::format("{}: it is an animation of {} pictures, and all but the first would be lost",
                          file.path().string(), frames),
              "save each frame as a file of its own");
}

void read_rows(const InputFile& file, const Png& png, const Tensor& into) {
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, png.info());
  const std::int64_t height = into.shape()[0];
  const std::size_t row_bytes = png_get_rowbytes(png, png.info());
  if (row_bytes * height != into.bytes()) {
    fail_internal("{}: libpng's rows of {} bytes do not fit {}", file.path().string(), row_bytes, describe(into));
  }
  for (int pass = 0; pass < passes; ++pass) {
    for (std::int64_t y = 0; y < height; ++y) png_read_row(png, into.data<png_byte>() + y * row_bytes, nullptr);
  }
}

/// libpng's own expansion would give black for an index that the palette lacks.
void read_indexed_rows(const InputFile& file, const Png& png, const Tensor& image) {
  png_colorp palette = nullptr;
  png_bytep alphas = nullptr;
  int colour_count = 0, alpha_count = 0;
  png_get_PLTE(png, png.info(), &palette, &colour_count);
  png_get_tRNS(png, png.info(), &alphas, &alpha_count, nullptr);
  const Tensor indices = allocate_declared(file, DType::u8, {image.shape()[0], image.shape()[1]});
  png_set_packing(png);
  read_rows(file, png, indices);

  const bool has_alpha = image.shape()[2] == 4;
  auto* to = image.data<png_byte>();
  for (const int index : std::span(indices.data<png_byte>(), indices.size())) {
    if (index >= colour_count) {
      fail(Error::bad_file, "{}: a pixel has the index {}, and the palette's size is {}", png.context(), index,
           colour_count);
    }
    for (const png_byte sample : {palette[index].red, palette[index].green, palette[index].blue}) *to++ = sample;
    if (has_alpha) *to++ = index < alpha_count ? alphas[index] : 255;
  }
}

/// A photograph's noise leaves deflate no repeats to find, so Huffman coding alone is as small and nearly three times
/// as fast. Text and drawings need the search.
enum class Compression { huffman, repeats };

void start_writing(const Png& png, const Tensor& image, std::int64_t height, Compression compression) {
  constexpr int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                  PNG_COLOR_TYPE_RGB_ALPHA};
  png_set_compression_level(png, compression_level);
  png_set_compression_buffer_size(png, std::size_t{64} << 10);
  if (compression == Compression::huffman) {
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_AVG);
    png_set_compression_strategy(png, Z_HUFFMAN_ONLY);
  }
  png_set_IHDR(png, png.info(), image.shape()[1], height, 8 * size_of(image.type()),
               colour_types[channels_of(image.shape()) - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, png.info());
  png_set_swap(png);
}

void write_row(const Png& png, const Tensor& image, std::int64_t y) {
  png_write_row(png, image.slice(0, y, 1).dense().data<png_byte>());
}

Compression choose_compression(const std::filesystem::path& path, const Tensor& image) {
  const std::int64_t spacing = image.shape()[0] / trial_bands;
  if (spacing < 4 * band_rows) return Compression::repeats;  // The trial would cost what it saves.
  const auto bytes_with = [&](Compression compression) {
    double bytes = 0;
    const Png png(path, [&](std::string_view part) { bytes += static_cast<double>(part.size()); });
    start_writing(png, image, std::int64_t{trial_bands} * band_rows, compression);
    for (int band = 0; band < trial_bands; ++band) {
      for (int row = 0; row < band_rows; ++row) write_row(png, image, band * spacing + spacing / 2 + row);
    }
    png_write_end(png, nullptr);
    return bytes;
  };
  return bytes_with(Compression::huffman) <= 1.15 * bytes_with(Compression::repeats) ? Compression::huffman
                                                                                     : Compression::repeats;
}

}  // namespace

Picture read_png(InputFile& file) {
  Png png(file);
  // libpng decodes only the chunks that define the pixels, and keeps the ones listed below as raw bytes. It skips every
  // other chunk without storing it, so those may have any size.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  for (const std::string_view name : png_metadata_chunks) keep_chunk(png, name);
  for (const std::string_view name : {"acTL", "fcTL"}) keep_chunk(png, name);
  png_set_chunk_malloc_max(png, 0);
  png_set_chunk_cache_max(png, 2 * max_kept_chunks);  // Past this, libpng would drop chunks with no error.
  // By default a damaged tRNS chunk would silently lose the alpha channel.
  png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  png_read_info(png, png.info());
  refuse_animation(file, png);

  // Its checks come before libpng allocates its rows.
  Tensor image = allocate_image(file, png);

  if (png_get_color_type(png, png.info()) == PNG_COLOR_TYPE_PALETTE) {
    read_indexed_rows(file, png, image);
  } else {
    png_set_expand(png);
    png_set_swap(png);
    read_rows(file, png, image);
  }
  png_read_end(png, png.info());  // Some programs put eXIf after the pixels.
  return {image, metadata_of(kept_chunks(png), png.context())};
}

void write_png(OutputFile& file, const Picture& picture) {
  const Tensor image = picture.samples.to(Device::cpu);
  const Shape& shape = image.shape();
  const Png png(file.path(), [&](std::string_view bytes) { file.write(bytes); });
  start_writing(png, image, shape[0], choose_compression(file.path(), image));
  for (const auto& [name, data] : chunks_of(picture.metadata, /*is_grey=*/channels_of(shape) < 3)) {
    png_write_chunk(png, reinterpret_cast<png_const_bytep>(name.c_str()),
                    reinterpret_cast<png_const_bytep>(data.data()), data.size());
  }
  for (std::int64_t y = 0; y < shape[0]; ++y) write_row(png, image, y);
  png_write_end(png, nullptr);
}

}  // namespace weft
