#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/schedule.h>

namespace weft {

/// Runs `work` in a child process and returns its result, or throws its Error. Halide cannot be cancelled, and LLVM
/// aborts on trouble, so a crash or passing the limits on time and memory becomes an Error that points at `blamed`.
/// `seconds`, unless it is 0, replaces the limit on the time of a compile. Work that exits with status 0 gives "".
std::string run_isolated(const std::function<std::string()>& work, const Span& blamed, int seconds = 0);

struct ProgramResult {
  bool succeeded = false;
  std::string output;  ///< Standard output and error together.
};

/// Runs a program from the PATH, with no shell. Throws if there is no such program.
ProgramResult run_program(const std::vector<std::string>& arguments);

}  // namespace weft
