#pragma once

// The plain form of a kernel is the kernel as Weft 0.1.0 defined it, from which that version's name for it is hashed.
// It lacks each later refinement that changes only the values which Funcs compute, and none of their names, Vars or
// stages, so a schedule that was written for it still applies. It is never compiled.

#include <optional>

#include "dsl/graph/codegen/attention.h"
#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// The body with the lanes that 0.1.0 gave each reduction, which its schedules name. It is nothing if they are the
/// same.
std::optional<Body> with_usual_lanes(Body body);

/// Nothing, if the body is plain already.
std::optional<Body> plain_form(Body body);
std::optional<AttentionBody> plain_form(AttentionBody body);

}  // namespace weft::fusion
