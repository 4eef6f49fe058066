#pragma once

#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

/// Works out from the operands' indices which of a product's dimensions are its rows, its columns and its batches, and
/// in which order its sum runs. It rewrites the operands and the sinks, which are in provisional variables until then,
/// and fills in the region. `ranges` are those of the sum's variables. With `has_windows` it had several, though all
/// but one may have a single value.
void name_axes(FusedProduct& fusion, const Halide::Region& ranges, bool has_windows);

}  // namespace weft::tensor_core
