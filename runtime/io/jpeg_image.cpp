// libjpeg's error callback must not return, so ours throws through libjpeg. That is safe because its struct owns all of
// its memory, and C code has unwind tables on 64-bit Linux.

#include "runtime/io/jpeg_image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

// These need <cstdio> first, and in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "runtime/io/jpeg_metadata.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{64} << 10;
/// Each scan of a progressive file walks the whole picture, and may take only a few bytes. Encoders write about ten.
constexpr int max_scans = 500;
constexpr std::size_t max_markers = 4096;
constexpr double inches_per_metre = 100 / 2.54;

std::string message_of(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  state->err->format_message(state, text.data());
  return text.data();
}

/// libjpeg's state for one file, as a `jpeg_decompress_struct` or a `jpeg_compress_struct`.
template <class State>
struct Codec : State {
  Codec(const std::filesystem::path& file, void (*on_error)(j_common_ptr)) : State(), path(file.string()) {
    this->err = jpeg_std_error(&errors);
    errors.error_exit = on_error;
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }

  std::string path;
  jpeg_error_mgr errors{};
  std::vector<JOCTET> buffer = std::vector<JOCTET>(buffer_bytes);
};

class Decoder : public Codec<jpeg_decompress_struct> {
 public:
  explicit Decoder(InputFile& file) : Codec(file.path(), on_error), file_(file) {
    errors.emit_message = on_message;
    jpeg_create_decompress(this);
    src = &source_;
    progress = &monitor_;
    for (const int code : jpeg_metadata_markers) jpeg_set_marker_processor(this, code, keep_marker);
  }

  const std::vector<JpegMarker>& markers() const { return markers_; }

 private:
  static Decoder& self(void* state) { return static_cast<Decoder&>(*static_cast<j_decompress_ptr>(state)); }

  [[noreturn]] static void on_error(j_common_ptr state) {
    const int code = state->err->msg_code;
    const bool is_unsupported = code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED;
    throw Error(code == JERR_OUT_OF_MEMORY ? Error::memory_limit : Error::bad_file,
                fmt::format("{}: the JPEG file {}: {}", self(state).path,
                            is_unsupported               ? "is of a kind that cannot be read"
                            : code == JERR_OUT_OF_MEMORY ? "is too large"
                                                         : "is damaged",
                            message_of(state)),
                is_unsupported ? "convert a lossless or 12-bit JPEG file to PNG" : "");
  }

  /// After most warnings libjpeg makes up the pixels that it cannot decode. The exceptions are for quirks of cameras.
  static void on_message(j_common_ptr state, int level) {
    constexpr std::array harmless = {JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_NOT_SEQUENTIAL};
    if (level < 0 && std::ranges::count(harmless, state->err->msg_code) == 0) on_error(state);
  }

  static void on_progress(j_common_ptr state) {
    if (self(state).input_scan_number > max_scans)
      fail(Error::bad_file, "{}: the JPEG file passes the limit of {} scans", self(state).path, max_scans);
  }

  static boolean refill(j_decompress_ptr state) {
    Decoder& decoder = self(state);
    decoder.source_.next_input_byte = decoder.buffer.data();
    decoder.source_.bytes_in_buffer = decoder.file_.read(decoder.buffer.data(), decoder.buffer.size());
    if (decoder.source_.bytes_in_buffer > 0) return TRUE;
    fail(Error::bad_file, "{}: the file is cut off: it ends inside the JPEG data, after {} bytes", decoder.path,
         decoder.file_.position());
  }

  /// Takes the next bytes from under libjpeg.
  std::string take(std::size_t count) {
    std::string bytes;
    while (bytes.size() < count) {
      if (source_.bytes_in_buffer == 0) refill(this);
      const std::size_t step = std::min(count - bytes.size(), source_.bytes_in_buffer);
      bytes.append(source_.next_input_byte, source_.next_input_byte + step);
      source_.next_input_byte += step;
      source_.bytes_in_buffer -= step;
    }
    return bytes;
  }

  static boolean keep_marker(j_decompress_ptr state) {
    Decoder& decoder = self(state);
    if (decoder.markers_.size() == max_markers)
      fail(Error::bad_file, "{}: the JPEG file passes the limit of {} segments of metadata", decoder.path, max_markers);
    const std::string length = decoder.take(2);  // It counts its own two bytes.
    const int bytes = static_cast<JOCTET>(length[0]) << 8 | static_cast<JOCTET>(length[1]);
    decoder.markers_.push_back({state->unread_marker, decoder.take(std::max(bytes - 2, 0))});
    return TRUE;
  }

  InputFile& file_;
  std::vector<JpegMarker> markers_;
  jpeg_source_mgr source_{.init_source = [](j_decompress_ptr) {},
                          .fill_input_buffer = refill,
                          .skip_input_data = [](j_decompress_ptr state, long count) { self(state).take(count); },
                          .resync_to_restart = jpeg_resync_to_restart,
                          .term_source = [](j_decompress_ptr) {}};
  jpeg_progress_mgr monitor_{.progress_monitor = on_progress};
};

class Encoder : public Codec<jpeg_compress_struct> {
 public:
  explicit Encoder(OutputFile& file) : Codec(file.path(), on_error), file_(file) {
    jpeg_create_compress(this);
    dest = &destination_;
  }

 private:
  static Encoder& self(void* state) { return static_cast<Encoder&>(*static_cast<j_compress_ptr>(state)); }

  [[noreturn]] static void on_error(j_common_ptr state) {
    fail(Error::cannot_write, "{}: cannot write the JPEG file: {}", self(state).path, message_of(state));
  }

  boolean flush(std::size_t count) {
    file_.write({reinterpret_cast<const char*>(buffer.data()), count});
    destination_.next_output_byte = buffer.data();
    destination_.free_in_buffer = buffer.size();
    return TRUE;
  }

  OutputFile& file_;
  jpeg_destination_mgr destination_{
      .init_destination = [](j_compress_ptr state) { self(state).flush(0); },
      .empty_output_buffer = [](j_compress_ptr state) { return self(state).flush(buffer_bytes); },
      .term_destination = [](j_compress_ptr state) { self(state).flush(buffer_bytes - state->dest->free_in_buffer); }};
};

/// JFIF counts pixels to the inch or to the centimetre, or with unit 0 gives only their ratio.
std::optional<PictureMetadata::Density> density_of(const Decoder& jpeg) {
  if (jpeg.density_unit == 0 && jpeg.X_density == jpeg.Y_density) return std::nullopt;
  const double scale = jpeg.density_unit == 0 ? 1 : jpeg.density_unit == 1 ? inches_per_metre : 100;
  const auto scaled = [&](UINT16 density) { return static_cast<std::uint32_t>(std::lround(density * scale)); };
  return PictureMetadata::Density{scaled(jpeg.X_density), scaled(jpeg.Y_density), jpeg.density_unit != 0};
}

void set_density(Encoder& jpeg, const PictureMetadata::Density& density) {
  const bool in_centimetres = density.x % 100 == 0 && density.y % 100 == 0;
  jpeg.density_unit = !density.is_per_metre ? 0 : in_centimetres ? 2 : 1;
  const double scale = !density.is_per_metre ? 1 : in_centimetres ? 100 : inches_per_metre;
  const auto scaled = [&](double count) { return static_cast<UINT16>(std::clamp(count / scale + 0.5, 1.0, 65535.0)); };
  jpeg.X_density = scaled(density.x);
  jpeg.Y_density = scaled(density.y);
}

/// Of the many ways in which a file may sample its components, this keeps to those that every reader takes.
std::array<int, 2> subsampling_of(const Decoder& jpeg) {
  const jpeg_component_info &luma = jpeg.comp_info[0], &chroma = jpeg.comp_info[1];
  return {luma.h_samp_factor > chroma.h_samp_factor ? 2 : 1, luma.v_samp_factor > chroma.v_samp_factor ? 2 : 1};
}

}  // namespace

Picture read_jpeg(InputFile& file) {
  Decoder jpeg(file);
  jpeg_read_header(&jpeg, /*require_image=*/TRUE);
  if (jpeg.out_color_space != JCS_GRAYSCALE && jpeg.out_color_space != JCS_RGB) {
    throw Error(Error::bad_file,
                fmt::format("{}: the JPEG file is {}, and only grey and RGB can be read", jpeg.path,
                            jpeg.out_color_space == JCS_CMYK ? "CMYK" : "of an unknown colour space"),
                "convert it to RGB");
  }
  // A Huffman code has at least one bit for each block of 64 pixels. An arithmetic code has no such bound.
  const std::uint64_t least_bytes = jpeg.arith_code ? 0 : std::uint64_t{jpeg.image_width} * jpeg.image_height / 512;
  check_claimed_size(file, jpeg.image_width, jpeg.image_height, least_bytes);
  const Tensor image = allocate_picture(file, DType::u8, jpeg.image_width, jpeg.image_height, jpeg.num_components);
  const auto density = density_of(jpeg);
  const auto subsampling = jpeg.num_components == 3 ? std::optional(subsampling_of(jpeg)) : std::nullopt;

  jpeg_start_decompress(&jpeg);
  std::vector<JSAMPROW> rows(jpeg.output_height);
  for (std::size_t y = 0; y < rows.size(); ++y) rows[y] = image.data<JSAMPLE>() + y * image.strides()[0];
  while (jpeg.output_scanline < jpeg.output_height)
    jpeg_read_scanlines(&jpeg, &rows[jpeg.output_scanline], jpeg.output_height - jpeg.output_scanline);
  jpeg_finish_decompress(&jpeg);

  PictureMetadata metadata = metadata_of(jpeg.markers(), jpeg.path + ": the JPEG file is damaged");
  metadata.density = density;
  metadata.chroma_subsampling = subsampling;
  return {image, metadata};
}

void write_jpeg(OutputFile& file, const Picture& picture, int quality) {
  const Tensor image = picture.samples.to(Device::cpu);
  const PictureMetadata& metadata = picture.metadata;
  const bool is_grey = channels_of(image.shape()) == 1;
  Encoder jpeg(file);
  jpeg.image_height = image.shape()[0];
  jpeg.image_width = image.shape()[1];
  jpeg.input_components = is_grey ? 1 : 3;
  jpeg.in_color_space = is_grey ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, /*force_baseline=*/TRUE);
  const std::array<int, 2> subsampling =
      is_grey ? std::array{1, 1} : metadata.chroma_subsampling.value_or(std::array{1, 1});
  jpeg.comp_info[0].h_samp_factor = subsampling[0];
  jpeg.comp_info[0].v_samp_factor = subsampling[1];
  if (metadata.density) set_density(jpeg, *metadata.density);

  jpeg_start_compress(&jpeg, /*write_all_tables=*/TRUE);
  for (const auto& [code, data] : markers_of(metadata, is_grey, jpeg.path + ": cannot write the JPEG file"))
    jpeg_write_marker(&jpeg, code, reinterpret_cast<const JOCTET*>(data.data()), data.size());
  for (std::int64_t y = 0; y < image.shape()[0]; ++y) {
    const Tensor dense = image.slice(0, y, 1).dense();
    auto* row = dense.data<JSAMPLE>();
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
}

}  // namespace weft
