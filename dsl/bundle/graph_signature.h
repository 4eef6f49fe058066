#pragma once

#include <weft/graph.h>

#include "runtime/signature.h"

namespace weft::bundle {

/// A typed graph's inputs and then its outputs, as a kernel's arguments: dense, with extents that follow from the
/// first axis that has each symbol. An output that is an input is left out.
Signature signature_of(const Graph& graph, Device device);

}  // namespace weft::bundle
