// Picks the format of a tensor file: by its content to read, and by its extension to write.

#include "runtime/io/formats.h"

#include <weft/tensor_io.h>

#include <algorithm>
#include <cctype>
#include <list>
#include <map>

#include "runtime/io/elements.h"
#include "runtime/io/file.h"
#include "runtime/io/jpeg_image.h"
#include "runtime/io/npy.h"
#include "runtime/io/outputs.h"
#include "runtime/io/png_image.h"
#include "runtime/io/safetensors.h"
#include "runtime/support/fail.h"
#include "runtime/support/temporaries.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

enum class Format { jpeg, png, npy, safetensors };

std::optional<Format> format_named_by(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (extension == ".jpg" || extension == ".jpeg") return Format::jpeg;
  if (extension == ".png") return Format::png;
  if (extension == ".npy") return Format::npy;
  if (extension == ".safetensors") return Format::safetensors;
  return std::nullopt;
}

Format format_to_write(const fs::path& path) {
  if (const std::optional<Format> format = format_named_by(path)) return *format;
  fail(Error::bad_argument, "{}: cannot tell which format to write; end the name in .jpg, .png, .npy or .safetensors",
       path.string());
}

/// Checks that every tensor can be written, and groups the tensors by the resolved path of their file.
std::map<fs::path, std::vector<TensorFile>> claim_targets(const std::vector<TensorFile>& files,
                                                          const std::set<std::string>& obsolete) {
  std::map<fs::path, std::vector<TensorFile>> groups;
  for (const TensorFile& file : files) {
    check_writable(file.path, file.tensor.type(), file.tensor.shape());
    if (!file.tensor.data() && file.tensor.size() > 0)
      fail(Error::bad_tensor, "{}: the tensor has no memory", file.path.string());
    check_quality(file.quality, names_a_jpeg(file.path));
    std::vector<TensorFile>& group = groups[resolve_links(file.path)];
    if (!group.empty() &&
        (format_to_write(group[0].path) != Format::safetensors || format_to_write(file.path) != Format::safetensors)) {
      fail(Error::cannot_write,
           "{}: both {} and {} would go to this file, but only a .safetensors file holds several tensors",
           file.path.string(), excerpt(group[0].name), excerpt(file.name));
    }
    group.push_back(file);
  }
  for (const auto& [target, group] : groups) {
    std::set<std::string> replaced = obsolete;
    for (const TensorFile& file : group) replaced.insert(stored_name(file));
    claim_output(group[0].path, "a tensor", replaced);
  }
  return groups;
}

/// Names the formats that are often given by mistake, or under a wrong extension.
void refuse_known_format(const fs::path& path, std::string_view head) {
  static constexpr const char* to_png = "convert it to PNG";
  static constexpr struct {
    std::string_view magic, name, remedy;
  } formats[] = {{"GIF8", "a GIF image", to_png},
                 {"II*", "a TIFF image", to_png},
                 {"RIFF", "a RIFF file, such as a WebP image", to_png},
                 {"PK\x03\x04", "a zip archive, such as a .npz or .pt file", "save one array with numpy.save"},
                 {"version h", "a Git LFS pointer", "fetch its content with git lfs pull"}};
  for (const auto& [magic, name, remedy] : formats) {
    if (!head.starts_with(magic)) continue;
    throw Error(Error::bad_file,
                fmt::format("{}: not a JPEG, PNG, .npy or .safetensors file, but {}", path.string(), name),
                fmt::format("{}", remedy));
  }
}

}  // namespace

Tensor read_tensor(const fs::path& path, const std::string& name) { return read_tensor_file(path, name).tensor; }

TensorFile read_tensor_file(const fs::path& path, const std::string& name) { return TensorReader().read(path, name); }

TensorFile TensorReader::read(const fs::path& path, const std::string& name) {
  return read(path, name, /*takes_only_tensor=*/false);
}

TensorFile TensorReader::read_for(const fs::path& path, const std::string& user) {
  return read(path, user, /*takes_only_tensor=*/true);
}

TensorFile TensorReader::read(const fs::path& path, const std::string& name, bool takes_only_tensor) {
  InputFile file(path);
  const std::string head = file.peek(safetensors_header_offset + 1);
  if (head.empty()) fail(Error::bad_file, "{}: the file is empty", path.string());
  if (head.starts_with(png_magic) || head.starts_with(jpeg_magic)) {
    const auto [samples, metadata] = head.starts_with(png_magic) ? read_png(file) : read_jpeg(file);
    return {path, name, samples, metadata};
  }
  if (head.starts_with(npy_magic)) return {path, name, read_npy(file)};
  if (head.size() <= safetensors_header_offset) {
    fail(Error::bad_file,
         "{}: the file is cut off, or is not a JPEG, PNG, .npy or .safetensors file: it has only {} bytes",
         path.string(), head.size());
  }
  if (head.back() == '{') {
    if (!file.size() || !headers_.contains(path)) headers_[path] = read_safetensors_header(file);
    const SafetensorsEntries& entries = headers_.at(path);
    return {path, name, read_safetensors(file, entries, takes_only_tensor && entries.size() == 1 ? "" : name)};
  }
  refuse_known_format(path, head);
  fail(Error::bad_file, "{}: not a JPEG, PNG, .npy or .safetensors file: it starts with {}", path.string(),
       excerpt(head));
}

void check_is_safetensors(InputFile& file) {
  const std::string head = file.peek(safetensors_header_offset + 1);
  if (head.size() > safetensors_header_offset && head.back() == '{') return;
  refuse_known_format(file.path(), head);
  fail(Error::bad_file, "{}: not a .safetensors file: it {}", file.path().string(),
       head.empty() ? "is empty" : "starts with " + excerpt(head));
}

bool names_a_picture(const fs::path& path) { return names_a_jpeg(path) || format_named_by(path) == Format::png; }

bool names_a_tensor_file(const fs::path& path) { return format_named_by(path).has_value(); }

bool names_a_jpeg(const fs::path& path) { return format_named_by(path) == Format::jpeg; }

void check_quality(std::optional<int> quality, bool writes_jpeg) {
  if (!quality) return;
  if (*quality < 1 || *quality > 100) fail("the quality is {}, and must be from 1 to 100", *quality);
  if (!writes_jpeg) fail("a quality is given, but only a JPEG file has one, and none is written");
}

void check_writable(const fs::path& path, DType type, const Shape& shape) {
  check_writable(path);
  const Format format = format_to_write(path);
  if (shape.size() > max_file_rank) {
    fail(Error::bad_tensor, "{}: the tensor has {} axes, and the limit is {}", path.string(), shape.size(),
         max_file_rank);
  }
  if (names_a_picture(path)) check_picture(path, type, shape, format == Format::png ? png_limits : jpeg_limits);
  if (format == Format::npy) check_npy(path, type, shape);
}

void claim_tensor_files(const std::vector<TensorFile>& files) { claim_targets(files, {}); }

void write_tensor_files(const std::vector<TensorFile>& files, const std::set<std::string>& obsolete, OutputFile* last) {
  std::list<OutputFile> staged;
  for (const auto& [target, group] : claim_targets(files, obsolete)) {
    OutputFile& output = staged.emplace_back(group[0].path);
    const Picture picture{group[0].tensor, group[0].picture.value_or(PictureMetadata())};
    switch (format_to_write(output.path())) {
      case Format::jpeg: write_jpeg(output, picture, group[0].quality.value_or(default_jpeg_quality)); break;
      case Format::png: write_png(output, picture); break;
      case Format::npy: write_npy(output, group[0].tensor); break;
      case Format::safetensors: write_safetensors(output, group); break;
    }
    output.close();
  }
  const auto cleanup_lock = defer_cleanup();
  for (OutputFile& output : staged) output.commit();
  if (last != nullptr) last->commit();
}

void write_tensors(const std::vector<TensorFile>& files) { write_tensor_files(files, {}, nullptr); }

void write_tensor(const fs::path& path, const Tensor& tensor) { write_tensors({{.path = path, .tensor = tensor}}); }

}  // namespace weft
