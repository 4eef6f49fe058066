#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// A host tensor arrives marked as newer than its copy on the GPU, so Halide would upload even an output. This clears
/// the mark of each output that the kernel overwrites whole.
ir::Stmt skip_output_uploads(const ir::Stmt& stmt, const FuncGraph& graph);

}  // namespace weft
