#pragma once

// The best schedule can need other Funcs than the algorithm has. These steps make them, before any loops are chosen.

#include "dsl/kernel/autoschedule/draft.h"

namespace weft::rules {

/// Gives an output's sums a Func of their own, so that they can be kept in registers.
void separate_output_sums(Draft& draft);

/// Gives `Kind::scan` to each scan that may be regrouped, and whose lines are too few or lie badly for the machine.
void choose_split_scans(Draft& draft);

/// Uses `rfactor` on each reduction that may be reordered, and that has too few results for the machine's threads or
/// reads along its terms.
void factor_reductions(Draft& draft);

/// Wraps the operands that a product packs, and those that lie across the axis of their reader's vectors or threads.
void stage_operands(Draft& draft);

/// On the CPU, may transpose the storage of a product that is only ever reduced along its rows, as attention's scores
/// are. Those sums then need no `rfactor`, which would hide from Halide that a mask trims the product too. So too for a
/// product of few rows, whose vectors then run down those rows, so that its large operand is read where it lies.
void turn_products(Draft& draft);

/// On a GPU, stores a table with the dimension innermost that its reader's data chooses from, where neighbouring
/// threads share the other coordinates. A warp then reads a few lines of the cache, and not one for each value.
void turn_tables(Draft& draft);

}  // namespace weft::rules
