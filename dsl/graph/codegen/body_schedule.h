#pragma once

#include <string>

#include "dsl/graph/codegen/body.h"
#include "dsl/kernel/autoschedule/outline.h"

namespace weft::fusion {

rules::Premises premises_of(const Body& body, bool has_symbols, const PlanOptions& options);

/// The directives that the rules of `auto` write for a body's algorithm.
std::string schedule_of(const Body& body, const Lowered& lowered, const PlanOptions& options);

}  // namespace weft::fusion
