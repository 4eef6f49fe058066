#pragma once

#include <weft/tensor_core_facts.h>

#include "dsl/worker/worker.h"

/// What the compiler and the tools ask of a Worker.
namespace weft {

/// WEFT_COMPILE_SECONDS or else `default_seconds`, and 8 GiB.
JobLimits compile_limits(int default_seconds = 120);

/// For a worker that lowers or compiles this schedule.
WorkerOptions options_to_compile(const Schedule& schedule);

/// For a worker that loads and runs kernels of this algorithm.
WorkerOptions options_to_run(const Algorithm& algorithm, const Target& target);

/// Has `compile` keep its kernels in this folder if this process is a worker. A host's settings are left alone.
void use_cache(const std::filesystem::path& folder);

/// Throws the Error for a compile that ended its worker. It points at the schedule's first directive.
[[noreturn]] void fail_compile(const WorkerFailure& failure, const Schedule& schedule);

/// Runs `job(algorithm, schedule, more...)` in a worker of its own, within the limits of a compile.
template <auto job, class... More>
auto run_compile_job(const Algorithm& algorithm, const Schedule& schedule, const More&... more) {
  try {
    return Worker(options_to_compile(schedule)).run<job>(compile_limits(), algorithm, schedule, more...);
  } catch (const WorkerFailure& failure) {
    fail_compile(failure, schedule);
  }
}

namespace tensor_core {
WEFT_WIRE_FIELDS(Facts, func, instruction, guarded, tile, warps, teams, threads, slots, cluster, shared_bytes,
                 registers, spill_bytes, fallback)
}  // namespace tensor_core

}  // namespace weft
