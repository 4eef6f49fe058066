#pragma once

// The rules that write a schedule from an outline. A knob with no dot in its name sets the default for many Funcs, and
// `<func>.<knob>` overrides it for one. Seeds are the genes that a search starts from, the most promising first.

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

std::string write_cpu(const Outline& outline, const ScheduleContext& context, Chooser& chooser);
/// Sliding windows, fused tiles and everything at root. A matmul also gets register blocks with packed operands.
std::vector<Genes> cpu_seeds(const Outline& outline);

/// On a GPU, `Place::tile` is a block of threads, and `Place::block` is what one thread computes.
std::string write_gpu(const Outline& outline, const ScheduleContext& context, Chooser& chooser);
/// Tensor cores where they match, and then producers in registers, in shared memory and in kernels of their own.
std::vector<Genes> gpu_seeds(const Outline& outline, const ScheduleContext& context);

/// Adds the calls that put a node with a `matrix_directive` on tensor cores.
void write_matrix_kernel(Chain& calls, const FuncNode& node, const ScheduleContext& context, Chooser& chooser);
/// The directive with no arguments, and then the tiles that the cost model finds cheapest for the node's shape.
std::vector<Genes> matrix_seeds(const FuncNode& node, const ScheduleContext& context, int multiprocessors);

}  // namespace weft::tune
