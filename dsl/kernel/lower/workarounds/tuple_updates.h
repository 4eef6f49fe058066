#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Works around a fault of Halide's SplitTuples. It stores each element of a Tuple as soon as no other element needs
/// the old value, but overlooks reads inside calls, and all exact arithmetic is calls. This adds a copy of each such
/// read that Halide sees and LLVM removes.
void expose_tuple_reads(const FuncGraph& graph);

}  // namespace weft
