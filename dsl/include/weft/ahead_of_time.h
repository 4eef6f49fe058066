#pragma once

#include <weft/compile.h>

#include <filesystem>
#include <string>

namespace weft {

/// Writes `<name>.h`, `<name>.o` and `<name>_guarded.o`. The function `name` has Halide's usual signature, and passes
/// sizes smaller than its tiles on to the guarded variant. Both need a Halide runtime.
void compile_ahead_of_time(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                           const std::string& name, const std::filesystem::path& folder);

}  // namespace weft
