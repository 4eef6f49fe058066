#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// `make_plan` for a product whose b is decoded in runs. Its warps lie along n, and each further 128 of the tile's k
/// has as many again.
MatrixPlan plan_decoding(const Settings& settings, const ProductTraits& traits);

}  // namespace weft::tensor_core
