#pragma once

#include "dsl/graph/codegen/plan.h"

namespace weft::fusion {

/// Gives a group that is one node of a `GeneratorOp` its name, its algorithm and the op's schedule for the target, and
/// gives its step the scalars. It is an Error if no schedule applies, or if that one leaves work for a GPU on the CPU.
void plan_generator(const Graph& graph, const Target& target, Group& group, ProgramPlan::Step& step);

}  // namespace weft::fusion
