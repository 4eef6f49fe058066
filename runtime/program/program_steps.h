#pragma once

#include <cstddef>
#include <span>

#include "runtime/program/program_layout.h"

namespace weft {

/// Runs the steps, and fills the outputs. `buffers` has the address of each input and constant, and room for the
/// rest. `outputs` has dense memory for each output in the order of their names, or null for one that needs no copy.
void run_steps(const ProgramPlan& plan, const ProgramLayout& layout, std::span<std::byte*> buffers,
               std::span<std::byte* const> outputs, Stream stream);

}  // namespace weft
