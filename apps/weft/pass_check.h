#pragma once

#include <weft/graph.h>

#include <string>

#include "dsl/graph/passes/passes.h"

namespace weft::cli {

/// The largest difference in any output. Infinite if only one side has an infinity or a NaN somewhere.
double max_abs_diff(const Tensors& actual, const Tensors& reference);

/// Says where a pass changed the outputs of the graph `before` by more than its effect allows, or else is empty.
std::string find_excess(graph::Effect effect, const Graph& before, const Tensors& inputs, const Tensors& outputs_before,
                        const Tensors& outputs_after);

}  // namespace weft::cli
