#pragma once

#include <filesystem>
#include <limits>

namespace weft {

/// The limits that Linux's cgroups, such as a container's, put on this process. Infinity means no limit.
struct CgroupLimits {
  double processors = std::numeric_limits<double>::infinity();  ///< The CPU quota, as a number of processors.
  double memory = processors;                                   ///< In bytes, as are the next two.
  double swap = processors;
  double memory_and_swap = processors;
};

/// Returns the tightest limits among the process's cgroups and their ancestors, under cgroup v1 or v2. `root` is the
/// folder that holds /proc and the cgroup mount points.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace weft
