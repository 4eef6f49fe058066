#pragma once

#include <weft/dim.h>

#include <vector>

namespace weft::graph {

/// What the planner takes a size to be when it weighs choices: each symbol counts as a thousand or so.
double typical(const Dim& dim);
double typical(const Dims& shape);

bool is_unit(const Dim& dim);

/// Whether this holds whatever the symbols' values.
bool is_multiple(const Dim& dim, std::int64_t of);

/// The axes whose extent is not 1, the innermost first. These are the dimensions of a value's Func.
std::vector<int> long_axes(const Dims& shape);

}  // namespace weft::graph
