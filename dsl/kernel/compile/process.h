#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <weft/schedule.h>
#include <weft/target.h>

namespace weft {

/// Runs `work` in a child process and returns its result, or throws its Error. Halide cannot be cancelled, and LLVM
/// aborts on trouble, so a crash or passing the limits on time and memory becomes an Error that points at `blamed`.
/// `seconds`, unless it is 0, replaces the limit on the time of a compile. Work that exits with status 0 gives "".
/// A child that inherits a lock from another thread is replaced, so `work` may start more than once.
std::string run_isolated(const std::function<std::string()>& work, const Span& blamed, int seconds = 0);

/// Whether a child process can use the device, which it cannot once this process has started the driver.
bool child_can_use(Target::Api api);

/// A program that ignores SIGCHLD, or reaps children in a handler, leaves no exit status to wait for.
bool may_lose_statuses();

/// Waits for a child to end, through any signals, and returns what `waitpid` says of it.
int wait_for_status(pid_t process);

/// 0 if the process has ended.
std::int64_t resident_bytes(pid_t process);

}  // namespace weft
