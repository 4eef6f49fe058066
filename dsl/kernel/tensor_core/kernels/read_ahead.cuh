#pragma once

#include "matrix_arguments.h"
#include "ptx.cuh"

namespace weft {

/// Every kernel starts with this, before it waits for the previous one.
__forceinline__ void read_ahead(const matrix::ReadAhead& ahead) {
  if (ptx::thread_index() != 0) return;
#pragma unroll
  for (const auto& [address, bytes, share] : ahead.of) {
    const u64 first = u64{share} * ptx::block_index();
    if (first >= bytes) return;
    ptx::prefetch_range(address + first, bytes - first < share ? static_cast<u32>(bytes - first) : share);
  }
}

}  // namespace weft
