#pragma once

#include <weft/memory.h>

#include <cstddef>
#include <string>

/// Linux overcommits memory, and then kills a process that touches too much of it. So Weft counts its large
/// allocations, and refuses one that would not fit.
namespace weft {

/// Counts `bytes` as in use. Returns false if they would not fit in memory and swap beside what is already in use.
bool reserve_memory(std::size_t bytes);
void unreserve_memory(std::size_t bytes);

/// Text for the error after a failed reservation. It gives the process's memory limit and the bytes in use.
std::string describe_memory();

}  // namespace weft
