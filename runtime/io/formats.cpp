// Picks the format of a tensor file: by its content to read, and by its extension to write.

#include "runtime/io/formats.h"

#include <weft/tensor_io.h>

#include <algorithm>
#include <cctype>
#include <list>
#include <map>

#include "runtime/fail.h"
#include "runtime/io/elements.h"
#include "runtime/io/file.h"
#include "runtime/io/npy.h"
#include "runtime/io/png_image.h"
#include "runtime/io/safetensors.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

enum class Format { png, npy, safetensors };

Format format_to_write(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (extension == ".png") return Format::png;
  if (extension == ".npy") return Format::npy;
  if (extension == ".safetensors") return Format::safetensors;
  fail("{}: cannot tell which format to write; end the name in .png, .npy or .safetensors", path.string());
}

/// The tensors that each file will hold, once all are known to be writable.
std::map<fs::path, std::vector<TensorFile>> group_by_target(const std::vector<TensorFile>& files) {
  std::map<fs::path, std::vector<TensorFile>> groups;
  for (const TensorFile& file : files) {
    check_writable(file.path, file.tensor.type(), file.tensor.shape());
    if (!file.tensor.data() && file.tensor.size() > 0) fail("{}: the tensor has no memory", file.path.string());
    std::vector<TensorFile>& group = groups[resolve_links(file.path)];
    if (!group.empty() &&
        (format_to_write(group[0].path) != Format::safetensors || format_to_write(file.path) != Format::safetensors)) {
      fail("{}: both {} and {} would go to this file, but only a .safetensors file holds several tensors",
           file.path.string(), excerpt(group[0].name), excerpt(file.name));
    }
    group.push_back(file);
  }
  return groups;
}

/// Names the formats that are often given by mistake, or under a wrong extension.
void refuse_known_format(const fs::path& path, std::string_view head) {
  static constexpr const char* to_png = "convert it to PNG";
  static constexpr struct {
    std::string_view magic, name, remedy;
  } formats[] = {{"\xFF\xD8\xFF", "a JPEG image", to_png},
                 {"GIF8", "a GIF image", to_png},
                 {"II*", "a TIFF image", to_png},
                 {"RIFF", "a RIFF file, such as a WebP image", to_png},
                 {"PK\x03\x04", "a zip archive, such as a .npz or .pt file", "save one array with numpy.save"},
                 {"version h", "a Git LFS pointer", "fetch its content with git lfs pull"}};
  for (const auto& [magic, name, remedy] : formats) {
    if (!head.starts_with(magic)) continue;
    fail("{}: not a PNG, .npy or .safetensors file, but {}\nhint: {}", path.string(), name, remedy);
  }
}

}  // namespace

Tensor read_tensor(const fs::path& path, const std::string& name) { return TensorReader().read(path, name); }

Tensor TensorReader::read(const fs::path& path, const std::string& name) {
  InputFile file(path);
  const std::string head = file.peek(safetensors_header_offset + 1);
  if (head.empty()) fail("{}: the file is empty", path.string());
  if (head.starts_with(png_magic)) return read_png(file);
  if (head.starts_with(npy_magic)) return read_npy(file);
  if (head.size() <= safetensors_header_offset) {
    fail("{}: the file is cut off, or is not a PNG, .npy or .safetensors file: it has only {} bytes", path.string(),
         head.size());
  }
  if (head.back() == '{') {
    if (!file.size() || !headers_.contains(path)) headers_[path] = read_safetensors_header(file);
    return read_safetensors(file, headers_.at(path), name);
  }
  refuse_known_format(path, head);
  fail("{}: not a PNG, .npy or .safetensors file: it starts with {}", path.string(), excerpt(head));
}

void check_is_safetensors(InputFile& file) {
  const std::string head = file.peek(safetensors_header_offset + 1);
  if (head.size() > safetensors_header_offset && head.back() == '{') return;
  refuse_known_format(file.path(), head);
  fail("{}: not a .safetensors file: it {}", file.path().string(),
       head.empty() ? "is empty" : "starts with " + excerpt(head));
}

void check_writable(const fs::path& path, DType type, const Shape& shape) {
  check_writable(path);
  const Format format = format_to_write(path);
  if (shape.size() > max_file_rank) {
    fail("{}: the tensor has {} axes, and the limit is {}", path.string(), shape.size(), max_file_rank);
  }
  if (format == Format::png) check_png(path, type, shape);
  if (format == Format::npy) check_npy(path, type, shape);
}

void write_tensors(const std::vector<TensorFile>& files) {
  std::list<OutputFile> staged;
  for (const auto& [target, group] : group_by_target(files)) {
    OutputFile& output = staged.emplace_back(group[0].path);
    switch (format_to_write(output.path())) {
      case Format::png: write_png(output, group[0].tensor); break;
      case Format::npy: write_npy(output, group[0].tensor); break;
      case Format::safetensors: write_safetensors(output, group); break;
    }
    output.close();
  }
  for (OutputFile& output : staged) output.commit();
}

void write_tensor(const fs::path& path, const Tensor& tensor) { write_tensors({{.path = path, .tensor = tensor}}); }

}  // namespace weft
