#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// What a failed assertion evaluates in order to report `message` and return one of Halide's error codes.
Expr reported(const Expr& message, int code);

/// Halide checks the sizes of a pipeline's arguments, but lets sizes derived from them overflow. This asserts that
/// intermediates fit their indices and strides, and that fused loops and grids fit their 32-bit counters. The
/// assertions come before any work, unless they depend on its results.
///
/// If `fall_back` is defined, a failed assertion returns it, as does a grid that needs `split_grids`. Otherwise a
/// failure is an error.
ir::Stmt assert_sizes_fit(const ir::Stmt& stmt, const FuncGraph& graph, bool has_wide_indices, const Expr& fall_back);

/// Makes the pipeline return `fall_back`, if that is defined, where Halide would report a buffer that is too small for
/// the tiles or too large for the indices.
ir::Stmt fall_back_on_sizes(const ir::Stmt& stmt, const Expr& fall_back);

}  // namespace weft
