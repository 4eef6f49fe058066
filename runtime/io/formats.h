#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <map>
#include <string>

#include "runtime/io/file.h"
#include "runtime/io/safetensors.h"

namespace weft {

/// Does what `read_tensor` does, and parses a .safetensors header once for all the tensors that are taken from it.
class TensorReader {
 public:
  Tensor read(const std::filesystem::path& path, const std::string& name);

 private:
  std::map<std::filesystem::path, SafetensorsEntries> headers_;
};

/// Throws unless a file that is yet to be read starts as a .safetensors file does.
void check_is_safetensors(InputFile& file);

/// Throws what `write_tensor` would throw for this path, type and shape, so that a command can fail before a long run.
void check_writable(const std::filesystem::path& path, DType type, const Shape& shape);

}  // namespace weft
