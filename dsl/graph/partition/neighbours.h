#pragma once

#include <vector>

#include "dsl/graph/partition/partition.h"

namespace weft::fusion {

/// Joins small pointwise parts that run one after the other, read a buffer in common and do not need each other,
/// whatever their shapes. On a GPU such a kernel costs little more than its launch. On the CPU the later part
/// must update a state, as in the many steps of decoding.
std::vector<Part> join_neighbours(const Graph& graph, const Layouts& layouts, std::vector<Part> parts, bool on_gpu);

}  // namespace weft::fusion
