#pragma once

#include <weft/target.h>

namespace weft::test {

/// Checks planned kernels against the interpreter, with more than 65,535 along a batch axis that goes to their grid.
void check_large_grids(const Target& target);

/// Maps and reductions of more than 2^31 elements.
void check_large_tensors(const Target& target);

}  // namespace weft::test
