#pragma once

#include <weft/exact_floats.h>
#include <weft/schedule.h>

#include <functional>

namespace weft {

/// For a schedule that gave a wrong answer. If it has any `fast_math`, asks `agrees` about a copy that has none.
ExactFloats try_exact_floats(Schedule schedule, const std::function<bool(const Schedule&)>& agrees);

}  // namespace weft
