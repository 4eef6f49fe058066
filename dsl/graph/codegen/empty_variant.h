// Planned kernels and their schedules take every extent to be 1 or more. A step in which some value is empty, and some
// output is not, runs a variant of its kernel. The variant has the same Funcs, which are right as they stand: a
// reduction over no terms keeps its identity, and a concat or a pad never selects an element of an empty operand. What
// changes is only that nothing is empty in memory, so no op needs a rule of its own.

#pragma once

#include <functional>
#include <vector>

#include "dsl/graph/codegen/plan.h"
#include "dsl/kernel/schedule/writer.h"

namespace weft::fusion {

/// The extents among the nodes' values that can be 0 while some of these outputs has elements.
Dims extents_that_may_be_zero(const Graph& graph, const std::vector<Node>& nodes,
                              const std::vector<ProgramPlan::View>& outputs);

/// Takes the arguments of the planned algorithm, with one spare element in place of each buffer that is empty.
Algorithm empty_variant_of(const Algorithm& planned);

struct EmptyVariant {
  Algorithm algorithm;
  Schedule schedule;
};

/// Gives both on demand, for a group whose step has extents in `may_be_zero`. The function does not hold the graph, so
/// a Program that keeps it does not keep the graph's weights.
std::function<EmptyVariant()> empty_variant_maker(const Group& group, const Target& target);

}  // namespace weft::fusion
