#pragma once

#include "tests/support/kernels/shipped.h"

namespace weft::test {

/// Checks a variant of gemm, swiglu, softmax, rms_norm or attention in f32 against f64, on sums so long that adding
/// their terms one after another would be far off.
void check_long_sums(const Variant& variant);

}  // namespace weft::test
