#pragma once

#include <string>

#include "dsl/graph/codegen/plan.h"
#include "dsl/graph/partition/layouts.h"

namespace weft::fusion {

/// A name such as `pointwise_silu_mul_3f9a12c4`: the group's kind, its first ops and a hash. Users' schedule files have
/// these names, so the hash covers only what the kernel computes in the graph's terms, and what a schedule may rely on:
///
/// - the ops, with their attributes, wiring, types and shapes, but not the names of values or of symbols;
/// - which axes of each buffer are contiguous, since that decides the loops, and on CUDA whether it is aligned;
/// - the kind of target, `fast_math`, and whether it runs on tensor cores.
///
/// The Funcs' definitions play no part. They are free to change, so long as the Funcs and Vars keep their names.
std::string kernel_name(const Graph& graph, const Layouts& layouts, const Group& group, bool on_tensor_cores,
                        const PlanOptions& options);

}  // namespace weft::fusion
