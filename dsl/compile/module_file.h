#pragma once

#include <filesystem>

#include "dsl/algorithm/ir.h"

namespace weft {

/// Writes one of a module's outputs as `write_file` does. Halide makes it in memory first, because LLVM ends the
/// process when a write of its own fails.
void write_module_file(const Halide::Module& module, Halide::OutputFileType type, const std::filesystem::path& path);

}  // namespace weft
