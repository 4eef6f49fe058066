#pragma once

#include <weft/error.h>

#include <string>

#include "dsl/kernel/algorithm/ir.h"

/// A sliding window on a GPU. A warp takes a strip of a Func's points and walks down it a row at a time. Each lane has
/// a few adjacent columns of every stage, keeps the rows that are still needed in registers, and takes its neighbours'
/// columns by shuffles. The lanes at the two ends only supply the halo.
namespace weft::window {

inline constexpr int lanes = 32;

/// What one `gpu_window` directive asks for.
struct Request {
  std::string func;
  int x = 0;        ///< The dimension of the Func that is spread over the lanes.
  int y = 1;        ///< The one along which they walk.
  int columns = 4;  ///< The elements of a row that a lane has. The channels of an interleaved pixel each count.
  Expr rows;        ///< Of a strip.
  int ahead = 4;    ///< How many rows are being loaded while one is computed.
  Span span;
};

}  // namespace weft::window
