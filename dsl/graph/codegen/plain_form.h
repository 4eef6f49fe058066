#pragma once

// A kernel's name, and so that of its schedule file, hashes the Funcs of its plain form. That form lacks each
// refinement which changes only the values that Funcs compute, and none of their names, Vars or stages. So one schedule
// serves a kernel however it is refined, and a new refinement leaves the files that users have edited in use, provided
// that it is undone here. The plain form is never compiled.

#include <optional>

#include "dsl/graph/codegen/attention.h"
#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// Nothing, if the body is plain already.
std::optional<Body> plain_form(Body body);
std::optional<AttentionBody> plain_form(AttentionBody body);

}  // namespace weft::fusion
