// Questions about symbolic extents and shapes, which the passes and the planner both ask.

#pragma once

#include <weft/dim.h>

#include <vector>

namespace weft {

/// An estimate of a size, for weighing choices before the symbols have values. Each symbol counts as 1,024.
double typical(const Dim& dim);
double typical(const Dims& shape);

bool is_unit(const Dim& dim);

/// Whether none of these depends on a symbol.
bool is_static(const Dims& dims);

/// Whether `dim` is a multiple of `of` for all values of its symbols.
bool is_multiple(const Dim& dim, std::int64_t of);

/// The axes whose extent is not 1, the innermost first. These are the dimensions of a value's Func.
std::vector<int> non_unit_axes(const Dims& shape);

/// Whether two shapes differ only by extents of 1.
bool have_same_extents(const Dims& a, const Dims& b);

}  // namespace weft
