#pragma once

#include <weft/schedule.h>

#include <string>

namespace weft {

/// Some directives fail only at some sizes. If one can explain a kernel's `halide_error_code_t`, throws an Error that
/// points at it.
void blame_schedule(const Schedule& schedule, int code, const std::string& message);

}  // namespace weft
