#pragma once

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

/// The directives for a CPU. Knobs with no dot in their name speak for many Funcs, and `<func>.<knob>` overrides them.
std::string write_cpu(const Outline& outline, const ScheduleContext& context, Chooser& chooser);

/// Sliding strips, fused tiles and all at root; for sums, blocks in registers with packed operands.
std::vector<Genes> cpu_seeds(const Outline& outline);

}  // namespace weft::tune
