#pragma once

#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {

/// Adds a reduction, in two steps if one would leave most of the machine idle. The result keeps the reduced axes, and
/// one that was cut twice. The last step has any other attributes of `last`.
std::string add_split_reduction(Rewriter& out, const std::string& op, const std::string& value,
                                const std::vector<int>& axes, const Target& target, const Attributes& last = {});

}  // namespace weft::graph
