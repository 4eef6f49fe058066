#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>
#include <weft/target.h>

#include <string>

namespace weft {

/// The code that a schedule gives, as text. `view` is "loops", "c", "stmt", "cuda" or "ptx", and none needs a GPU.
/// Lowers in a worker. A mistake in the schedule throws an Error that points at it.
std::string show_code(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                      const std::string& view);

}  // namespace weft
