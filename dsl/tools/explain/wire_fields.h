#pragma once

#include "dsl/kernel/compile/compile_job.h"
#include "dsl/tools/explain/explain.h"

/// What `explain_schedule` sends to its worker and gets back.
namespace weft {

WEFT_WIRE_FIELDS(Machine, threads, l1_bytes, l2_bytes, l3_bytes, multiprocessors)
WEFT_WIRE_FIELDS(Problem, shapes, scalars, machine)
WEFT_WIRE_FIELDS(Range, min, extent)
WEFT_WIRE_FIELDS(Storage, bytes, extents, per, fits, copies)
WEFT_WIRE_FIELDS(FuncCounts, name, vars, reads, is_output, is_inlined, region, tile_region, computed_at, stored_at,
                 points_computed, recompute, redundancy, ops, storage, parallel_tasks)
WEFT_WIRE_FIELDS(InputCounts, name, region, tile_region, bytes)
WEFT_WIRE_FIELDS(GpuLaunch, func, stage, grid, block, shared_bytes, count)
WEFT_WIRE_FIELDS(LoopLine, depth, keyword, text, func)
WEFT_WIRE_FIELDS(Warning, kind, func, message, hint, remedy, location, text)
WEFT_WIRE_FIELDS(Explanation, inputs, funcs, output_points, ops_per_output, ops_after_cse, bytes_moved, bytes_accessed,
                 peak_bytes, argument_bytes, seconds, tile_loop, launches, tensor_cores, loops, warnings, guarded,
                 has_long_sums, approximate)

}  // namespace weft
