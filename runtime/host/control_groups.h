#pragma once

#include <filesystem>
#include <limits>

namespace weft {

/// The most that Linux's control groups, such as a container's, let this process use. Infinity means no limit.
struct GroupLimits {
  double processors = std::numeric_limits<double>::infinity();  ///< Processors' worth of time.
  double memory = processors;                                   ///< In bytes, as are the next two.
  double swap = processors;
  double memory_and_swap = processors;
};

/// The least limits of the process's groups and of their ancestors, in versions 1 and 2 of the interface.
/// `root` is the folder that holds /proc and the groups' mount points.
GroupLimits read_group_limits(const std::filesystem::path& root = "/");

}  // namespace weft
