#pragma once

#include <sys/types.h>

#include <set>

namespace weft {

/// Returns this process's running descendants, except the processes in `spared` and their own descendants.
std::set<pid_t> descendants(const std::set<pid_t>& spared = {});

/// Ends those processes, and returns once they are gone.
void end_descendants(const std::set<pid_t>& spared);

}  // namespace weft
