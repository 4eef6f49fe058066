#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Tags the values of the definitions under stream_stores(), so that their stores can be found after lowering.
void mark_streamed_values(const ScheduledGraph& scheduled);

/// Makes each tagged store of whole vectors non-temporal, and drops the tags. Refuses a Func that has no such store.
ir::Stmt lower_stream_stores(const ir::Stmt& stmt, const ScheduledGraph& scheduled);

}  // namespace weft
