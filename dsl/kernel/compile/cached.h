#pragma once

#include <weft/compile.h>

namespace weft {

/// Whether `compile` would find this kernel in the cache on disk.
bool is_cached(const Algorithm& algorithm, const Schedule& schedule, const Target& target);

/// Compiles the guarded variant into the cache, where the kernel then finds it. So both can be compiled at once.
void cache_guarded_variant(const Algorithm& algorithm, const Schedule& schedule, const Target& target);

}  // namespace weft
