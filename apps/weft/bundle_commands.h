#pragma once

#include "apps/weft/commands.h"

namespace weft::cli {

/// Whether a pipeline's place on the command line holds a folder. A built-in pipeline's name comes first.
bool is_bundle(const std::string& pipeline);

/// `weft run` on such a folder. Refuses the flags that the bundle has settled.
int run_bundle(const Options& options);

}  // namespace weft::cli
