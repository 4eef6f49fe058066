#pragma once

#include "dsl/tools/explain/wire_fields.h"
#include "dsl/tools/tune/task.h"

/// What a search sends to its workers.
namespace weft::rules {
WEFT_WIRE_FIELDS(Premises, opening, on_tensor_cores, guards_tails, is_step, all_may_round, alignments, may_round,
                 asks_to_round)
}  // namespace weft::rules

namespace weft::tune {
WEFT_WIRE_FIELDS(Processor, name, machine)
WEFT_WIRE_FIELDS(Task, algorithm, target, inputs, processor, interleaved_channels, other_sizes, sizes, seed, premises,
                 cases, weights, weight_copies)
WEFT_WIRE_FIELDS(Trial, origin, genes, parent, schedule, verdict, detail, at, seconds, score, operations, bytes_moved,
                 times)
}  // namespace weft::tune
