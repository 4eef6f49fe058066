#pragma once

#include <string>

#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// A comment that says what each Func is.
std::string describe(const Body& body);

/// All else that decides a body's Funcs and its schedule, but for its buffers' layouts. It is not for people.
std::string details_of(const Body& body);

}  // namespace weft::fusion
