#pragma once

#include <weft/tensor_io.h>

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/io/file.h"

namespace weft {

/// The format has no magic number, but its JSON header opens with a brace at this offset.
constexpr std::size_t safetensors_header_offset = 8;

/// Reads the tensor called `name`, or else the file's only tensor.
Tensor read_safetensors(InputFile& file, const std::string& name);

/// Writes tensors under their names. One with no name is called "tensor".
void write_safetensors(OutputFile& file, std::vector<TensorFile> tensors);

}  // namespace weft
