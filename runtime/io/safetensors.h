#pragma once

#include <weft/checkpoint.h>
#include <weft/tensor_io.h>

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "runtime/io/file.h"

namespace weft {

/// The format has no magic number, but its JSON header opens with a brace at this offset.
constexpr std::size_t safetensors_header_offset = 8;

using SafetensorsEntries = std::map<std::string, StoredTensor>;

/// Whether a regular file that is yet to be read starts with the length of a header that it has room for.
bool has_safetensors_header(InputFile& file);

/// Reads the header, and checks that a regular file holds all that it lists.
SafetensorsEntries read_safetensors_header(InputFile& file);

/// An entry's element type, once that and its shape are known to fill its span.
DType checked_type(const InputFile& file, const std::string& name, const StoredTensor& entry);

/// Reads the tensor called `name`, or with no name the only one. Nothing past the header has been read yet.
Tensor read_safetensors(InputFile& file, const SafetensorsEntries& entries, const std::string& name);

/// A tensor's name, or "tensor" if it has none.
std::string stored_name(const TensorFile& tensor);

/// Writes tensors under their stored names.
void write_safetensors(OutputFile& file, std::vector<TensorFile> tensors);

}  // namespace weft
