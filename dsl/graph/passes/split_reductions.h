#pragma once

#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {

/// Adds a reduction, in two steps if one would leave most of the machine idle. The result keeps each reduced axis with
/// an extent of 1, and has two such axes for the one that was cut. The last step also gets the attributes `last`.
std::string add_split_reduction(GraphRewriter& out, const std::string& op, const std::string& value,
                                const std::vector<int>& axes, const Target& target, const Attributes& last = {});

}  // namespace weft::graph
