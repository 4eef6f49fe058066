#pragma once

#include <weft/algorithm.h>
#include <weft/explanation.h>
#include <weft/kernel.h>
#include <weft/schedule.h>
#include <weft/target.h>

#include "dsl/kernel/analysis/problem.h"

namespace weft {

/// Counts a schedule's work and memory from its loop nest, in a time that does not grow with the size. Runs nothing,
/// needs no GPU, and lowers in a worker. Thread-safe. A mistake in the schedule, or a size that it rules out,
/// throws an Error that points at it. `with_remedies` takes longer, since it tries each remedy for a warning.
Explanation explain_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                             const Problem& problem, bool with_remedies = false);

/// The same in this process, which should be a worker.
Explanation explain_here(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                         const Problem& problem, bool with_remedies);

}  // namespace weft
