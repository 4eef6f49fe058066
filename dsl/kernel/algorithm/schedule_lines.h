#pragma once

// Pieces of schedule text, for hints that a user can paste.

#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// `f` for the stage 0, and `f.update(i)` for the stage i + 1.
std::string stage_text(const std::string& func, int stage);

/// A name for a new loop of a stage, as in `x_thread`, which the stage does not use yet.
std::string new_loop_text(const ir::Function& func, int stage, const std::string& loop, const std::string& role);

/// A statement that spreads a stage over the GPU. It also gives storage to a Func that has no place yet.
std::string gpu_line(const ir::Function& func, int stage);

/// Those statements for all of a Func's stages that have no GPU blocks yet.
std::string gpu_lines(const ir::Function& func);

}  // namespace weft
