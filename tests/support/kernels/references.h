#pragma once

// The built-in pipelines as plain loops, which share no code with the generators.

#include <weft/kernel.h>

#include <string>

namespace weft::test {

/// The outputs of a built-in pipeline. The means are computed in f32 in the order written, so an exact schedule
/// gives their bits. The rest are computed in f64.
Tensors reference_outputs(const std::string& pipeline, const Tensors& inputs, int stages = 4);

/// In f64. `right` is one matrix, or one for each of `left`'s.
Tensor reference_product(const Tensor& left, const Tensor& right);

bool is_product(const std::string& pipeline);

}  // namespace weft::test
