#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct ProgramResult {
  bool succeeded = false;
  std::string output;  ///< Standard output and error together.
};

/// Runs a program from the PATH and waits for it. The arguments reach it exactly as given, and it reads `input` as its
/// standard input. Throws if there is no such program. Thread-safe, and independent of what the calling process does
/// with SIGCHLD.
ProgramResult run_program(const std::vector<std::string>& arguments, std::string_view input = {});

}  // namespace weft
