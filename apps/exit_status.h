#pragma once

#include <weft/command.h>

#include <cstdio>
#include <functional>

#include "apps/status_line.h"

namespace weft::cli {

/// Runs a program as a command, shows its progress, prints its error if it has one, and returns the status for `main`.
inline int exit_status_of(const std::function<int()>& program) {
  const CommandResult result = run_as_command([&] {
    const ProgressListener listener = show_progress();
    return program();
  });
  std::fwrite(result.message.data(), 1, result.message.size(), stderr);
  return result.status;
}

}  // namespace weft::cli
