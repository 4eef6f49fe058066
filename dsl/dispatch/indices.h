#pragma once

#include <weft/graph.h>

#include <string>
#include <vector>

#include "runtime/program_plan.h"

/// Kernels clamp a gather's indices, so those that can be seen beforehand are checked beforehand.
namespace weft {

/// The value of which a gather's indices are a view: before any reshape, transpose, slice or split.
const std::string& indices_of(const Graph& graph, const Node& gather);

/// Whether a value and its views serve as gathers' indices and as nothing else.
bool is_only_indices(const Graph& graph, const std::string& value);

/// The inputs of a typed graph that hold a gather's indices.
std::vector<ProgramPlan::Indices> index_inputs(const Graph& graph);

/// The inputs of a typed graph that are positions in a state or a cache, once for each distinct range.
std::vector<ProgramPlan::Position> position_inputs(const Graph& graph);

/// Refuses a constant or a parameter whose indices are out of range where no symbol has a say.
void check_constant_indices(const Graph& graph);

}  // namespace weft
