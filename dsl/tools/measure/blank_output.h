#pragma once

#include <weft/algorithm.h>

namespace weft {

/// Fills an output before a launch that will be checked: with poison, or with zeros if the algorithm reads it.
void blank_output(const Algorithm& algorithm, const Tensor& output);

}  // namespace weft
