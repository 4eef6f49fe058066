#pragma once

// Decides which Funcs are stored, and follows reads through those that are inlined.

#include <vector>

#include "dsl/kernel/autoschedule/choices.h"
#include "dsl/kernel/autoschedule/outline.h"

namespace weft::rules {

/// Merges a read into one of the same node with the same slopes, if there is one.
void add_read(std::vector<Read>& reads, Read read);

/// Sets each node's `is_stored`. A Func is stored if it must be, or if that saves enough operations for each point.
void choose_stored(Outline& outline, Chooser& chooser);

/// Sets the `reads` and the `work` of each stored node's stages.
void trace_reads(Outline& outline);

/// What each thread of a GPU can leave in the first-level cache.
inline constexpr double cached_bytes = 56;

/// The bytes that one result of a reduction reads of the operands that another stage reads too.
double bytes_read_again(const Outline& outline, const Node& node);

/// Whether the stored nodes have just one read of this one.
bool has_one_read(const Outline& outline, int place);

/// What one call reads of the nodes that are stored.
std::vector<Read> reads_of(const Outline& outline, const Stage& stage, const Read& call);

}  // namespace weft::rules
