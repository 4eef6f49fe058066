#pragma once

#include <weft/tensor.h>

#include <filesystem>

namespace weft {

/// Throws what `write_tensor` would throw for this path, type and shape, so that a command can fail before a long run.
void check_writable(const std::filesystem::path& path, DType type, const Shape& shape);

}  // namespace weft
