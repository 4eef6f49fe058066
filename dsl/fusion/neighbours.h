#pragma once

#include <vector>

#include "dsl/fusion/partition.h"

namespace weft::fusion {

/// Joins small pointwise parts that run one after the other, read a buffer in common and do not need each other,
/// whatever their shapes. On a GPU such a kernel costs little more than its launch.
std::vector<Part> join_neighbours(const Graph& graph, const Layouts& layouts, std::vector<Part> parts);

}  // namespace weft::fusion
