#pragma once

#include <weft/memory.h>

#include <cstddef>
#include <string>

/// Linux grants more memory than it has, and kills the process that touches it. So Weft counts its large allocations,
/// and refuses the one that would not fit.
namespace weft {

/// Counts `bytes` as in use, unless they would not fit in memory and swap beside what is in use already.
bool claim_memory(std::size_t bytes);
void give_up_memory(std::size_t bytes);

/// For the error after a refused claim: "this machine has N bytes of memory for the process", and how many are in use.
std::string describe_memory();

}  // namespace weft
