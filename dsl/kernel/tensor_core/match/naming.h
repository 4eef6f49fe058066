#pragma once

#include "dsl/kernel/tensor_core/match/members.h"

namespace weft::tensor_core {

/// Works out from the operands' indices which of a product's dimensions are its rows, its columns and its batches, and
/// in which order its sum runs. It rewrites the operands and the sinks, which are in provisional variables until then,
/// and fills in the region. `ranges` are those of the sum's variables.
void name_axes(FusedProduct& fusion, const ir::Function& product, const Halide::Region& ranges,
               const FixedRanges& fixed);

}  // namespace weft::tensor_core
