#pragma once

#include <weft/tensor_io.h>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/io/file.h"
#include "runtime/io/safetensors.h"

namespace weft {

/// Does what `read_tensor` does, and parses a .safetensors header once for all the tensors that are taken from it.
class TensorReader {
 public:
  TensorFile read(const std::filesystem::path& path, const std::string& name);
  /// Reads a file that was given for the argument or parameter `user` without a tensor's name. It returns the file's
  /// only tensor, or else the tensor called `user`.
  TensorFile read_for(const std::filesystem::path& path, const std::string& user);

 private:
  TensorFile read(const std::filesystem::path& path, const std::string& name, bool takes_only_tensor);

  std::map<std::filesystem::path, SafetensorsEntries> headers_;
};

/// Throws unless the file starts like a .safetensors file. The file must be at its start, and stays there.
void check_is_safetensors(InputFile& file);

/// Whether the extension is that of a picture's format.
bool names_a_picture(const std::filesystem::path& path);
bool names_a_jpeg(const std::filesystem::path& path);
bool names_a_tensor_file(const std::filesystem::path& path);

/// Refuses a quality that is out of range, or that would be ignored.
void check_quality(std::optional<int> quality, bool writes_jpeg);

/// Throws unless the path can be written, in a format that holds this type and shape.
void check_writable(const std::filesystem::path& path, DType type, const Shape& shape);

/// Throws what `write_tensors` would throw, so that a command can fail before a long run. The tensors need no memory.
void claim_tensor_files(const std::vector<TensorFile>& files);

/// As `write_tensors`, but an existing file may lose the tensors in `obsolete`, and `last` is committed with the rest.
void write_tensor_files(const std::vector<TensorFile>& files, const std::set<std::string>& obsolete, OutputFile* last);

}  // namespace weft
