#pragma once

#include <string>

#include "dsl/tensor_core/fusion.h"
#include "dsl/tensor_core/scalars.h"

namespace weft::tensor_core {

/// An attention's score and mask as CUDA: `struct Score`, as kernels/softmax.cuh wants it.
std::string translate_score(const Fusion& fusion, Scalars& scalars);

}  // namespace weft::tensor_core
