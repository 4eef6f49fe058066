#pragma once

#include <weft/tensor.h>

#include <filesystem>

#include "runtime/io/file.h"

namespace weft {

/// Throws unless a file that is yet to be read starts as a .safetensors file does.
void check_is_safetensors(InputFile& file);

/// Throws what `write_tensor` would throw for this path, type and shape, so that a command can fail before a long run.
void check_writable(const std::filesystem::path& path, DType type, const Shape& shape);

}  // namespace weft
