#pragma once

#include <weft/compile.h>

#include <filesystem>

#include "dsl/kernel/apply/apply.h"
#include "runtime/kernel/manifest.h"

namespace weft {

struct ObjectOptions {
  std::string entry;
  Tails tails = Tails::fast;
  bool answers_bounds_queries = false;
  bool takes_long_sums = true;  ///< If not, it may return `needs_long_variant`.
};

/// Writes one variant of a kernel as an object file, in a worker. The fast one returns
/// `needs_guarded_variant` for buffers that it cannot take.
Manifest compile_object(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                        const ObjectOptions& options, const std::filesystem::path& path);

}  // namespace weft
