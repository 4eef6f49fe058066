#pragma once

#include <weft/error.h>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Replaces a schedule's loops and placement with the simplest that work at every size. Each Func that has storage is
/// computed at root, on the device that the schedule chose. What decides the answer or the signature is kept: rfactor,
/// fast_math, tensor cores and the constraints on buffers. Expects locked loop levels.
void make_plain(ScheduledGraph& scheduled);

/// Returns `build(Tails::guarded)`, or `build(Tails::plain)` if the guarded form cannot be compiled. A guard makes a
/// tile's extents vary, which rules out unrolling it and may leave its storage with no bound.
template <class Build>
auto build_guarded_variant(const Build& build) {
  try {
    return build(Tails::guarded);
  } catch (const Error& first) {
    if (first.code() == Error::cannot_write || first.code() == Error::missing_dependency) throw;
    try {
      return build(Tails::plain);
    } catch (const Error&) {
      throw first;  // It points at the schedule's text.
    }
  }
}

}  // namespace weft
