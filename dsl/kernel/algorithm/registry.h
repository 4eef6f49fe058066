#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft {

/// Calls `load`, and registers each generator that it brings under the key `<name>@<tag>`, so that a file may use the
/// name of a built-in generator or of another file's. Returns the keys. Not thread-safe.
std::vector<std::string> adopt_generators(const std::string& tag, const std::function<void()>& load);

/// The name that a generator's author gave it. A built-in's is its key.
std::string generator_name(const std::string& key);

}  // namespace weft
