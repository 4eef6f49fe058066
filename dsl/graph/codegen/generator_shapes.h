#pragma once

#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/generator_call.h"

namespace weft::graph {

/// The types of the outputs, as the generator's signature implies them. It is an Error if it does not, or if it rules
/// out these inputs whatever the values of their symbols. What depends on those is checked when the kernel is called.
Types implied_outputs(const GeneratorCall& call, const Types& inputs);

}  // namespace weft::graph
