#pragma once

#include <string>

#include "dsl/kernel/tensor_core/emit/scalars.h"
#include "dsl/kernel/tensor_core/match/fusion.h"

namespace weft::tensor_core {

/// An attention's score and mask as CUDA: `struct Score`, as kernels/softmax.cuh wants it.
std::string translate_score(const Fusion& fusion, Scalars& scalars);

}  // namespace weft::tensor_core
