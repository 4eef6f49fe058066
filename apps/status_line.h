#pragma once

// Progress and remarks on standard error.

#include <unistd.h>
#include <weft/number.h>
#include <weft/progress.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace weft::cli {

inline bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string(terminal) != "dumb");
}

/// Prints a line, in place of any progress that a terminal shows.
inline void say(const std::string& line) { std::fputs(((can_redraw() ? "\033[K" : "") + line + "\n").c_str(), stderr); }

/// A terminal gets one line, which is redrawn and at last erased. A file gets a new line at growing intervals.
inline ProgressListener show_progress() {
  const char* setting = std::getenv("WEFT_PROGRESS_SECONDS");
  const auto show = [redraws = can_redraw(), last = -HUGE_VAL](const Progress& progress) mutable {
    const std::string line = progress.step.empty() ? "" : to_string(progress);
    if (redraws) {
      // Wrapping is off meanwhile, since only the last row of a wrapped line could be redrawn.
      std::fputs(("\033[?7l" + line + "\033[?7h" + "\033[K\r").c_str(), stderr);
    } else if (!line.empty() && (progress.seconds < last || progress.seconds > last + std::max(3.0, last / 4))) {
      last = progress.seconds;
      say(line);
    }
  };
  return ProgressListener(show, parse_number<double>(setting ? setting : "").value_or(2));
}

}  // namespace weft::cli
