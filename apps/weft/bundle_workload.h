#pragma once

#include <weft/argument_files.h>
#include <weft/kernel.h>

#include "apps/weft/commands.h"

namespace weft::cli {

/// Whether a pipeline's place on the command line holds a folder. A built-in pipeline's name comes first.
bool is_bundle(const std::string& pipeline);

/// The inputs are the files of -i, or else seeded random ones. Refuses the flags that the bundle has settled.
int run_bundle(const Options& options);

}  // namespace weft::cli
