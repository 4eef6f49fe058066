#pragma once

// Finds a loop nest's strided accesses and its tile, by evaluating indices at the middle iteration of each loop.

#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/explain/execution_counts.h"

namespace weft {

/// An innermost loop, or the threads of a warp, stepping across the rows of a buffer.
struct StridedAccess {
  const NestStatement* provide = nullptr;
  const NestStatement* loop = nullptr;
  std::string buffer;
  bool is_store = false;
  double stride_bytes = 0;
  const NestStatement* dense_loop = nullptr;  ///< Another loop of the stage that steps within a row, or null.
};

/// Returns at most one access for each Provide: its store if that is strided, and otherwise its first strided load.
std::vector<StridedAccess> strided_accesses(const LoopNest& nest, const ExecutionCounts& executions,
                                            const ArgumentValues& arguments);

struct OutputTile {
  std::string output;
  const NestStatement* loop = nullptr;
  Region region;
};

/// What an output computes in one iteration of its outermost loop at which another Func is computed.
std::optional<OutputTile> find_tile(const LoopNest& nest, const ExecutionCounts& executions,
                                    const ArgumentValues& arguments);

}  // namespace weft
