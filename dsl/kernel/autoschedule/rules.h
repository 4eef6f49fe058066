#pragma once

// The one set of rules that writes a schedule from an outline, with no search and no timing. A knob with no dot in its
// name sets the default for many Funcs, and `<func>.<knob>` overrides it for one.

#include <string>
#include <vector>

#include "dsl/kernel/autoschedule/draft.h"

namespace weft::rules {

/// The text of a schedule, without its `requires`. A node that `may_round` already must have its `fast_math` elsewhere.
std::string write_schedule(const Outline& outline, Chooser& chooser);

/// That text with every default, or with plainer choices if a directive refuses those. It starts with `opening`.
std::string usual_schedule(const Algorithm& algorithm, const Target& target, const Outline& outline, bool fast_math,
                           const std::string& opening = "");

/// The statement that gives `fast_math` to each Func that may have it.
std::string allow_fast_math(const Outline& outline);

/// The genes that a search starts from, the most promising first.
std::vector<Genes> seeds_for(const Outline& outline);
/// Changes to all the Funcs at once that often gain, the most promising first.
std::vector<Genes> moves_for(const Outline& outline);

/// These write the loops of a Func at root, and of the producers that they place inside it, whose nodes they return.
std::vector<int> write_cpu_group(Draft& draft, int root);
std::vector<int> write_gpu_group(Draft& draft, int root);

/// Splits the scan that a root is or reads at its own point, and writes the loops of both. Returns the scan's node, or
/// -1 if it has written nothing.
int write_scan_group(Draft& draft, int root);

/// Gives all the outputs one launch on a GPU, and returns true, if they are small and read only inputs.
bool write_small_outputs(Draft& draft);

/// Puts each Func with a `matrix_directive` on tensor cores, if its floats may round as those do.
void write_matrix_kernels(Draft& draft);
/// The directive with no arguments, and then the tiles that the cost model finds cheapest for each product's shape.
std::vector<Genes> matrix_seeds(const Outline& outline);

}  // namespace weft::rules
