#pragma once

/// What Weft's own programs do to their process, and a library must not do to its host's.
namespace weft {

/// Call it once, before any thread starts. From then on:
/// - no output may replace a file that the process reads;
/// - a signal such as SIGINT or SIGTERM ends its children and removes its temporary files before it ends it;
/// - a closed pipe or a limit on a file's size makes a write fail, and is no longer fatal.
void begin_command();

/// Never returns if a signal is ending the process, since the errors which that causes are not the user's.
void yield_to_signal();

/// Throws unless all that was printed has been written.
void check_standard_output();

/// From now on those three signals are only noted, so that the command can write what it has and end by itself.
void note_signals_only();
/// The signal that was noted, or 0.
int noted_signal();

}  // namespace weft
