#pragma once

#include <weft/signature.h>

#include <optional>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The graph's arguments, with its constraints as formulas that the runtime can evaluate.
Signature signature_of(const FuncGraph& graph);

/// Whether a buffer's last dimension has a fixed extent or an estimate of 3 or 4, as an image's channels do.
bool declares_channels(const Argument& buffer);

/// An algorithm's signature with the constraints that a schedule has added to a copy of its graph.
Signature with_constraints(Signature signature, const FuncGraph& scheduled);

/// Returns nothing if the expression is undefined, or is not integer arithmetic on the pipeline's arguments.
std::optional<Formula> formula_of(const Expr& expr);

}  // namespace weft
