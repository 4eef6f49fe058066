#pragma once

#include <weft/tensor.h>

#include <string_view>

#include "runtime/io/file.h"

namespace weft {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// Reads a file that starts with `npy_magic`.
Tensor read_npy(InputFile& file);

/// Throws unless a .npy file can hold such a tensor.
void check_npy(const std::filesystem::path& path, DType type, const Shape& shape);

/// Writes a tensor that `check_npy` accepts.
void write_npy(OutputFile& file, const Tensor& tensor);

}  // namespace weft
