// Questions about symbolic extents and shapes, which the passes and the planner both ask.

#pragma once

#include <weft/dim.h>

#include <vector>

namespace weft {

/// An estimate of a size, for weighing choices before the symbols have values. Each symbol counts as 1,024.
double typical(const Dim& dim);
double typical(const Dims& shape);
double typical_bytes(const TensorType& type);

bool is_unit(const Dim& dim);

/// Whether none of these depends on a symbol.
bool is_static(const Dims& dims);

/// Whether `dim` is a multiple of `of` for all values of its symbols.
bool is_multiple(const Dim& dim, std::int64_t of);

/// The axes whose extent is not 1, the innermost first. These are the dimensions of a value's Func.
std::vector<int> non_unit_axes(const Dims& shape);

/// Whether two shapes differ only by extents of 1.
bool have_same_extents(const Dims& a, const Dims& b);

/// Whether a coordinate, which has 32 bits, can count so far. That is left to each call for a symbolic size.
inline bool fits_index(const Dim& size) { return size.constant().value_or(0) < std::int64_t{1} << 31; }

}  // namespace weft
