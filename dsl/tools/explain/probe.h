#pragma once

// Finds a loop nest's strided accesses and its tile, by evaluating indices at the middle iteration of each loop.

#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/explain/tally.h"

namespace weft {

/// An innermost loop, or the threads of a warp, stepping across the rows of a buffer.
struct StridedAccess {
  const NestStep* provide = nullptr;
  const NestStep* loop = nullptr;
  std::string buffer;
  bool is_store = false;
  double stride_bytes = 0;
  const NestStep* dense_loop = nullptr;  ///< Another loop of the stage that steps within a row, or null.
};

/// Returns at most one access for each Provide: its store if that is strided, and otherwise its first strided load.
std::vector<StridedAccess> strided_accesses(const Nest& nest, const Tally& tally, const ArgumentValues& arguments);

struct Tile {
  std::string output;
  const NestStep* loop = nullptr;
  Region region;
};

/// What an output computes in one iteration of its outermost loop at which another Func is computed.
std::optional<Tile> find_tile(const Nest& nest, const Tally& tally, const ArgumentValues& arguments);

}  // namespace weft
