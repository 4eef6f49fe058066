// A blocked scan. Each element of a scan needs the one before, so the axis is cut into chunks that can be scanned side
// by side. The chunks' totals are scanned in the same way, one level up, and each result then takes in the total of the
// chunks before its own. This order decides the bits of a float sum, so it is part of the algorithm.

#pragma once

#include <string>
#include <vector>

#include "dsl/graph/codegen/body.h"
#include "generators/ops/indexing.h"

namespace weft::fusion {

struct BlockedScan {
  /// A Func with one update, over `r`. It has the Vars of the scan's output, and also `chunk` unless it is the last.
  struct Level {
    std::string name;
    Dim run;  ///< The most elements that it scans one after another.
    Dim chunks;
  };

  Dims shape;
  int axis;
  std::size_t dimension;  ///< Of the axis, among the output's Vars.
  Dim length;
  std::vector<Level> levels;  ///< None, if the axis has one element.
};

BlockedScan blocked_scan(const Body& body, const Body::Value& value);

/// Defines the levels, and gives the result at the output's own point. `term` gives the element at a position along the
/// axis. With `has_f64`, the levels above the first keep a sum of floats in f64.
Halide::Expr define_scan(const BlockedScan& scan, const Halide::Expr& length, graph::Combiner* combiner, bool has_f64,
                         const ops::Line& term);

}  // namespace weft::fusion
