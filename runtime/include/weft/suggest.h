#pragma once

#include <string>
#include <vector>

namespace weft {

/// A hint for a name that is not among `names`: "did you mean blur_x?" if one is near, and "the <plural> are ...".
std::string suggest(const std::string& name, const std::vector<std::string>& names, const std::string& plural);

}  // namespace weft
