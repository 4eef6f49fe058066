#pragma once

#include <weft/graph.h>
#include <weft/signature.h>

namespace weft::bundle {

/// Gives every argument a distinct name. An output that is also the input `x` becomes a copy of it, called `x_out`.
Graph with_outputs_apart(const Graph& graph);

/// A typed graph's inputs and then its outputs, as a kernel's arguments: dense, with extents that follow from the
/// first axis that has each symbol. No output may be an input.
Signature signature_of(const Graph& graph, Device device);

}  // namespace weft::bundle
