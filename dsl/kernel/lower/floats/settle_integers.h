#pragma once

#include <set>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The Funcs whose values can reach an index. Bounds inference must be able to read their arithmetic.
std::set<std::string> funcs_in_indices(const FuncGraph& graph);

/// Halide's simplifier assumes that i32 and i64 never overflow, so the result of an overflow would depend on inlining.
/// This does such arithmetic on data in unsigned types, which wrap. Indices are left as they are.
void settle_integers(const FuncGraph& graph, const std::set<std::string>& in_indices);

}  // namespace weft
