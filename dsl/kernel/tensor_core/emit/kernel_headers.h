#pragma once

#include <span>

namespace weft::tensor_core {

struct EmbeddedFile {
  const char* name;
  const char* text;
};

/// What an emitted kernel may include, built into the library so that it can move.
extern const std::span<const EmbeddedFile> kernel_headers;

}  // namespace weft::tensor_core
