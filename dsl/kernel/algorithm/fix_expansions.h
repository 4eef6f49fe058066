#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The call that stands for `erf` until a back end expands it.
inline constexpr const char* erf_call = "erf_f32";

/// Halide expands some helpers as soon as they are called, and two expansions are wrong. `erf` gives NaN at infinity,
/// so this turns it back into a call. A signed `fast_integer_divide` is corrected for the divisors 1 and 0 (meaning
/// 256).
void fix_expansions(const FuncGraph& graph);

}  // namespace weft
