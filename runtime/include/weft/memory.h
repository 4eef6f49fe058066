#pragma once

#include <cstddef>

namespace weft {

/// The machine's memory in bytes, or the limit of the process's control groups if that is less.
std::size_t physical_memory();

/// Gives the system back the memory that Weft keeps between calls for scratch and for a Program's outputs, on the host
/// and on the GPU. Memory in use stays, so any thread may call this at any time. The next calls allocate afresh.
void release_idle_memory();

}  // namespace weft
