#pragma once

#include <weft/algorithm.h>

namespace weft {

/// Readies an output for a launch that is to be checked: with poison, or with zeros if the algorithm reads it.
void blank_output(const Algorithm& algorithm, const Tensor& output);

}  // namespace weft
