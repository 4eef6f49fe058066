#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "runtime/support/descriptor.h"

/// Starts child processes from inside a host whose descriptors, signals and threads Weft does not control.
namespace weft {

/// Takes over a new descriptor, or throws if it is the -1 of a failed call. It gets a number above those that `spawn`
/// assigns, since a host that has closed its standard streams hands out their numbers first.
Descriptor keep_descriptor(int descriptor);

/// An empty file in shared memory.
Descriptor memory_file();

/// Stands for /dev/null among the descriptors of `spawn`.
inline constexpr int null_device = -1;

/// Starts the program at the path `arguments[0]`, with no signal blocked. Its descriptor i is `descriptors[i]`, and it
/// has no others. A detached child leads a process group that no signal from the terminal reaches, and ignores no
/// signal.
pid_t spawn(const std::vector<std::string>& arguments, const std::vector<int>& descriptors, bool is_detached);

/// Waits for a child to end, and returns the status that `waitpid` gives. There is none if the host ignores SIGCHLD or
/// reaps children itself.
std::optional<int> wait_for_exit(pid_t process);

}  // namespace weft
