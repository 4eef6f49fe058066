#pragma once

#include <weft/kernel.h>

#include "apps/weft/commands.h"
#include "apps/weft/pictures.h"

namespace weft::cli {

/// Whether a pipeline's place on the command line holds a folder. A built-in pipeline's name comes first.
bool is_bundle(const std::string& pipeline);

struct BundleWorkload {
  Kernel kernel;
  Tensors arguments;  ///< Prepared.
  Pictures pictures;
};

/// The inputs are the files of -i, or else seeded random ones. Refuses the flags that the bundle has settled.
BundleWorkload load_bundle_workload(const Options& options);

}  // namespace weft::cli
