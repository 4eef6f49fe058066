#pragma once

#include <unistd.h>

#include <cstddef>

namespace weft {

/// The machine's memory in bytes. Linux may grant more than that, and then kill the process that touches it.
inline std::size_t physical_memory() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace weft
