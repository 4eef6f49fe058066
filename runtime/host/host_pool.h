#pragma once

#include <cstddef>

namespace weft {

/// Frees every block that the pool behind halide_malloc keeps and has not lent.
void release_idle_host_memory();

/// `claim_memory`, for which the pool gives up its idle blocks if nothing else makes room.
bool claim_memory_from_pool(std::size_t bytes);

}  // namespace weft
