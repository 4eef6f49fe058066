#pragma once

#include <weft/graph.h>
#include <weft/target.h>

#include <optional>
#include <string>

#include "dsl/graph/ir/builder.h"

namespace weft::fusion {

/// Tensor cores keep one accumulator for all of k and truncate each addition to it, so its error grows with k. This
/// says whether k is known to be so long that the error would show in an f16.
bool is_too_long_for_tensor_cores(const Dim& k);

/// For such a k, adds a product in f32 for each part of it, and the sum of those. It gives that sum, or nothing if the
/// parts would not run on tensor cores.
std::optional<std::string> add_product_in_parts(graph::Builder& builder, const std::string& a, const std::string& b,
                                                const Target& target);

}  // namespace weft::fusion
