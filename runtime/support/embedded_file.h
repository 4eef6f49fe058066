#pragma once

#include <span>

namespace weft {

/// A text file that cmake/EmbedFiles.cmake has built into a library, so that the library can move.
struct EmbeddedFile {
  const char* name;
  const char* text;
};

}  // namespace weft
