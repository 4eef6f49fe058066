#pragma once

#include <weft/compile.h>

namespace weft {

/// Whether `compile` would find this kernel in the cache on disk.
bool is_cached(const Algorithm& algorithm, const Schedule& schedule, const Target& target);

}  // namespace weft
