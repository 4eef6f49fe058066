#pragma once

#include <set>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The Funcs whose values can reach an index. Bounds inference must be able to read their arithmetic.
std::set<std::string> funcs_in_indices(const FuncGraph& graph);

/// Halide's simplifier takes an i32 or an i64 never to overflow, so what one that does gives would depend on what is
/// inlined into what. This computes such arithmetic on data unsigned, which wraps. Indices are left as they are.
void settle_integers(const FuncGraph& graph, const std::set<std::string>& in_indices);

}  // namespace weft
