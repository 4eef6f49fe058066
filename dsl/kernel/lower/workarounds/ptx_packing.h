#pragma once

#include <string>

namespace weft {

/// Works around a fault of ptxas 13.0. LLVM keeps two floats in a 64-bit register, and where a branch replaces one of
/// them by `mov.b64 pair, {kept, new}`, ptxas can lose the other. This writes each such packing as arithmetic, which
/// ptxas compiles rightly and to the same instructions.
std::string pack_by_arithmetic(const std::string& ptx);

}  // namespace weft
