#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/tools/explain/execution_counts.h"
#include "dsl/tools/explain/explain.h"

namespace weft {

struct MemoryUse {
  std::map<std::string, Storage> storage;  ///< Of each Func that has some of its own.
  double peak_bytes = 0;                   ///< Leaves out a GPU's registers and shared memory.
  std::vector<GpuLaunch> launches;
};

/// Computes the memory that a nest uses. As in the kernel, storage is live from its allocation to its last use.
MemoryUse memory_use(const LoopNest& nest, const ExecutionCounts& executions, const Machine& machine);

/// A Func's dimensions in the order in which they are stored, the innermost first.
std::vector<int> storage_order(const ir::Function& func);

}  // namespace weft
