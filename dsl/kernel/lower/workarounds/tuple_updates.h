#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Halide stores each element of a Tuple as soon as no other needs its old value, and overlooks reads inside calls,
/// which all exact arithmetic is. Gives each such read a twin that Halide sees and LLVM removes.
void expose_tuple_reads(const FuncGraph& graph);

}  // namespace weft
