#pragma once

#include <functional>
#include <string>

/// What a program may ask Weft to do to its whole process. A library or a plug-in must not call these.
namespace weft {

struct CommandResult {
  int status = 0;       ///< For `main` to return: the program's own, or else the `Error::Kind` of its failure.
  std::string message;  ///< For standard error. It is empty unless the program failed, and then it ends in a newline.
};

/// Runs the body of `main` under the rules of Weft's own commands. Call it once, before any thread starts.
/// - No output may replace a file that the process reads through Weft.
/// - A signal such as SIGINT or SIGTERM ends the children and removes the temporary files before it ends the process.
/// - A closed pipe or a limit on a file's size makes a write fail, and is no longer fatal.
/// - Any exception becomes a status and a message, and so does standard output that could not be written.
CommandResult run_as_command(const std::function<int()>& program);

/// From now on those signals are only noted, so that the command can write what it has and end by itself.
void note_signals_only();
/// The signal that was noted, or 0.
int noted_signal();

}  // namespace weft
