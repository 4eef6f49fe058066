#pragma once

#include <string>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// The bytes of one of a module's files. Halide is not left to write to a disk, since it would end the process if that
/// were full.
std::string module_output(const Halide::Module& module, Halide::OutputFileType type);

}  // namespace weft
