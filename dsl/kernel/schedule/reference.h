#pragma once

#include <string>

namespace weft {

/// The text of docs/directives.md, made from the directive table.
std::string directive_reference();

}  // namespace weft
