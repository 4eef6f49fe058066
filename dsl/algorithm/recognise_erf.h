#pragma once

#include "dsl/algorithm/func_graph.h"

namespace weft {

/// The call that stands for `erf` until a back end expands it.
inline constexpr const char* erf_call = "erf_f32";

/// Halide expands `erf` where it is written, into polynomials that give NaN at infinity. Turns them back into a call.
void recognise_erf(const FuncGraph& graph);

}  // namespace weft
