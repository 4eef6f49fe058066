#pragma once

#include <string>

#include "dsl/kernel/tensor_core/emit/scalars.h"
#include "dsl/kernel/tensor_core/match/runs.h"

namespace weft::tensor_core {

/// Writes the struct by which kernels/decoding.cuh loads and decodes b.
std::string translate_decoder(const FusedProduct& fusion, const Runs& runs, const std::string& name, Scalars& scalars);

}  // namespace weft::tensor_core
