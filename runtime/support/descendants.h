#pragma once

#include <sys/types.h>

#include <set>

namespace weft {

/// The running processes that descend from this one, but for those in `spared` and their own descendants.
std::set<pid_t> descendants(const std::set<pid_t>& spared = {});

/// Ends those processes, and returns once they are gone.
void end_descendants(const std::set<pid_t>& spared);

}  // namespace weft
