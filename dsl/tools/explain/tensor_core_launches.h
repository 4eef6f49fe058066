#pragma once

#include "dsl/kernel/analysis/arguments.h"
#include "dsl/kernel/apply/apply.h"
#include "dsl/tools/explain/warnings.h"

namespace weft {

/// Where the counts saw placeholders, puts what the tensor-core kernels do at this size: which variant runs, its grid
/// and its operations, and a warning if it is the guarded one.
void explain_products(Explanation& explanation, std::vector<Finding>& findings, const ScheduledGraph& scheduled,
                      const ArgumentValues& arguments, const Machine& machine);

}  // namespace weft
