#pragma once

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

/// Adds the calls that put a node with a `matrix_directive` on tensor cores.
void write_matrix_kernel(Chain& calls, const Node& node, const ScheduleContext& context, Chooser& chooser);

/// The bare directive, and then the tiles that a rough model of the GPU finds cheapest for the node's shape.
std::vector<Genes> matrix_seeds(const Node& node, const ScheduleContext& context, int multiprocessors);

}  // namespace weft::tune
