#pragma once

#include <weft/dim.h>

#include <vector>

namespace weft::fusion {

/// What the planner takes a size to be when it weighs choices: each symbol counts as a thousand or so.
double typical(const Dim& dim);
double typical(const Dims& shape);

bool is_unit(const Dim& dim);

/// Whether this holds whatever the symbols' values.
bool is_multiple(const Dim& dim, std::int64_t of);

/// The axes whose extent is not 1, the innermost first. These are the dimensions of a value's Func.
std::vector<int> long_axes(const Dims& shape);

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
