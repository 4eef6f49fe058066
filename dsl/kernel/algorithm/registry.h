#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace weft {

/// Hold this to read the registry, which is empty while a file loads, and to run a generator, whose random numbers come
/// from counters of the whole process.
std::unique_lock<std::recursive_mutex> lock_generators();

/// Calls `load`, and registers each generator that it defines under the key `<name>@<tag>`, so that a file may reuse
/// the name of a built-in generator or of one in another file. Returns the keys.
std::vector<std::string> adopt_generators(const std::string& tag, const std::function<void()>& load);

/// The name that a generator's author gave it. For a built-in generator that is the key itself.
std::string generator_name(const std::string& key);

/// The key that a name finds. A built-in whose key ends with "_weft_builtin" gives way to a program's generator of that
/// name.
std::string registered_key(const std::string& name);

}  // namespace weft
