#pragma once

#include <weft/algorithm.h>
#include <weft/kernel.h>
#include <weft/schedule.h>
#include <weft/target.h>

#include <map>
#include <string>

namespace weft {

/// What a schedule file sees of an algorithm and a target. `params` gives values to the file's `param`s.
/// `interleaved_channels` is for images whose channels are not in planes.
ScheduleContext schedule_context(const Algorithm& algorithm, const Target& target,
                                 const std::map<std::string, std::string>& params = {}, int interleaved_channels = 0);

/// Compiles in a child process, or finds the kernel in the cache. Thread-safe. A mistake in the schedule throws an
/// Error that points at it.
Kernel compile(const Algorithm& algorithm, const Schedule& schedule, const Target& target = Target());
Kernel compile(const Algorithm& algorithm, const ScheduleFile& file, const Target& target = Target());

}  // namespace weft
