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

/// Whether a regular file starts with a header length that fits in it, and then a brace. It must be at its start.
bool has_safetensors_header(InputFile& file);

/// Reads the header, and checks that a regular file holds all that it lists.
SafetensorsEntries read_safetensors_header(InputFile& file);

/// Returns an entry's element type, after checking that the type and shape match the entry's byte range.
DType checked_type(const InputFile& file, const std::string& name, const StoredTensor& entry);

/// Reads the tensor called `name`, or the only one if `name` is empty. The file must be just past its header.
Tensor read_safetensors(InputFile& file, const SafetensorsEntries& entries, const std::string& name);

/// A tensor's name, or "tensor" if it has none.
std::string stored_name(const TensorFile& tensor);

/// Writes tensors under their stored names.
void write_safetensors(OutputFile& file, std::vector<TensorFile> tensors);

}  // namespace weft
