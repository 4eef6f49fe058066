#pragma once

#include <weft/dim.h>

#include <vector>

#include "dsl/graph/ir/extents.h"

namespace weft::fusion {

using graph::is_multiple;
using graph::is_unit;
using graph::long_axes;
using graph::typical;

/// Whether two shapes differ only by extents of 1.
bool have_same_extents(const Dims& a, const Dims& b);

Dims dense_strides(const Dims& shape);
Dim bytes_of(const TensorType& type);

/// Long axes before and after a reshape that hold the same elements, the innermost first.
struct Segment {
  std::vector<int> from;
  std::vector<int> to;
};

/// Cuts a reshape into as many segments as it can.
std::vector<Segment> segments_of(const Dims& from, const Dims& to);

}  // namespace weft::fusion
