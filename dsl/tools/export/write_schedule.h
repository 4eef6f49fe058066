#pragma once

#include "dsl/kernel/algorithm/correspondence.h"
#include "dsl/tools/export/draft.h"

namespace weft {

/// The directives that would give the algorithm the schedule that Halide holds in `scheduled`, without those that can
/// have no effect. The graph is modified, so it must not be used again.
Draft write_schedule(const Algorithm::State& algorithm, FuncGraph scheduled, const Correspondence& match);

}  // namespace weft
