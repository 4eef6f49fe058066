#pragma once

#include <string>
#include <vector>

#include "runtime/bundle/bundle.h"

namespace weft::bundle {

/// All that goes into a bundle's libraries.
struct Contents {
  BundleManifest manifest;
  /// The kernels' function names. Each has two objects, `<entry>.o` and `<entry>_guarded.o`.
  std::vector<std::string> entries;
  std::string programs, constants;  ///< In the formats of runtime/bundle/embedded/support.h.
  /// The archives that define extern functions, and the compiler's arguments that link their libraries.
  std::vector<std::string> extern_archives, libraries;
  bool takes_user_context = false;  ///< Whether the target has Halide's user_context feature.
};

}  // namespace weft::bundle
