#pragma once

#include <weft/algorithm.h>
#include <weft/target.h>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/schedule/writer.h"

namespace weft::fusion {

/// Whether the plain schedule stores a Func that is no output. Tuples are the levels of a sort, which are too many to
/// inline.
inline bool is_stored_plainly(const ir::Function& func) { return func.has_update_definition() || func.outputs() > 1; }

/// A schedule for any planned algorithm, which needs no sizes and launches no empty grid.
void write_plain_schedule(ScheduleWriter& out, const Algorithm& algorithm, const Target& target);

}  // namespace weft::fusion
