#pragma once

#include <weft/graph.h>

#include <string>
#include <vector>

#include "runtime/program_plan.h"

/// Kernels clamp a gather's indices, so those that can be seen beforehand are checked beforehand.
namespace weft {

/// The value whose elements, all of them and no others, are a gather's indices: before any reshape or transpose.
const std::string& indices_of(const Graph& graph, const Node& gather);

/// The inputs of a typed graph that are a gather's indices.
std::vector<ProgramPlan::Indices> index_inputs(const Graph& graph);

/// Refuses a constant or a parameter whose indices are out of range for data of a fixed shape.
void check_constant_indices(const Graph& graph);

}  // namespace weft
