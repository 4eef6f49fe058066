#pragma once

#include <string>

#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// The directives that the rules of `auto` write for a body's algorithm.
std::string schedule_of(const Body& body, const Lowered& lowered, const PlanOptions& options);

}  // namespace weft::fusion
