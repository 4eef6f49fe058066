#pragma once

#include <string>
#include <vector>

#include "runtime/bundle/bundle.h"

namespace weft::bundle {

/// All that goes into a bundle's libraries.
struct Contents {
  BundleManifest manifest;
  /// Each is the function in `<entry>.o`, and with "_guarded" after it in a second object.
  std::vector<std::string> entries;
  std::string programs, constants;  ///< As runtime/bundle/embedded/support.h has them.
  bool takes_user_context = false;  ///< Halide's entry does, as the target asks.
};

}  // namespace weft::bundle
