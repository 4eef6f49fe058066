#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>

#include <string>
#include <vector>

namespace weft {

struct CppSource {
  std::string text;                   ///< A block for the end of the generator's `generate()`.
  std::vector<std::string> left_out;  ///< The names of the directives that plain Halide lacks.
};

/// Writes a schedule as Halide's C++. Refuses a schedule that cannot be applied to the algorithm.
CppSource cpp_source(const Algorithm& algorithm, const Schedule& schedule, const Target& target);

}  // namespace weft
