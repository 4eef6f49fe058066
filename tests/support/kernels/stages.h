#pragma once

// The Transformer's stages as plain loops in f64, which share no code with the generators.

#include <weft/kernel.h>

#include <cstdint>
#include <string>

namespace weft::test {

/// Each result is f64. A row is the last axis.
Tensor reference_softmax(const Tensor& x);
Tensor reference_rms_norm(const Tensor& x, const Tensor& gain, double eps);
Tensor reference_sum(const Tensor& a, const Tensor& b);
/// The last two axes of `x` are tokens and a head's elements.
Tensor reference_rope(const Tensor& x, const Tensor& cos, const Tensor& sin, bool halves);
Tensor reference_swiglu(const Tensor& x, const Tensor& w_gate, const Tensor& w_up);

}  // namespace weft::test
