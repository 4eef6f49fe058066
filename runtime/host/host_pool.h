#pragma once

#include <cstddef>

namespace weft {

/// Returns every idle block in the pool behind halide_malloc to the system.
void release_idle_host_memory();

/// Calls `reserve_memory`. If that fails, it frees the pool's idle blocks and tries once more.
bool reserve_memory_or_trim(std::size_t bytes);

}  // namespace weft
