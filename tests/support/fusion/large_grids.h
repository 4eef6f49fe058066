#pragma once

#include <weft/target.h>

namespace weft::test {

/// Checks planned kernels against the interpreter, with more than 65,535 along a batch axis that goes to their grid.
void check_large_grids(const Target& target);

}  // namespace weft::test
