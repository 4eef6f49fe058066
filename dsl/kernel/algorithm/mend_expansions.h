#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The call that stands for `erf` until a back end expands it.
inline constexpr const char* erf_call = "erf_f32";

/// Halide expands some helpers where they are written, and gets two of them wrong. `erf` gives NaN at infinity, so it
/// is turned back into a call. A signed `fast_integer_divide` is wrong for divisors of 1, and of 0, which stands for
/// 256.
void mend_expansions(const FuncGraph& graph);

}  // namespace weft
