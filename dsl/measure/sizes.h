#pragma once

#include <weft/algorithm.h>
#include <weft/kernel.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace weft {

/// A problem size as it is written: W×H or W×H×C, or for a matrix product M×N×K or B×M×N×K. Empty is the estimates.
using Size = std::vector<std::int64_t>;

/// From "640x480".
Size parse_size(const std::string& text);
std::string format_size(const Size& size);

/// Whether two inputs share a dimension that no output has, which makes the size M×N×K.
bool is_matrix_product(const Algorithm& algorithm);

std::map<std::string, Shape> input_shapes(const Algorithm& algorithm, const Size& size);

/// The same for the same seed.
Tensors random_inputs(const Algorithm& algorithm, const Size& size, std::uint64_t seed = 1);

/// 2·B·M·N·K for a matrix product on these arguments, and otherwise 0.
double product_flops(const Algorithm& algorithm, const Tensors& arguments);

}  // namespace weft
