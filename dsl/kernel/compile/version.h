#pragma once

namespace weft {

/// Changes whenever the compiler's sources or Halide do, so that no cached kernel outlives them.
extern const char* const compiler_version;

}  // namespace weft
