#pragma once

#include <array>
#include <string>
#include <string_view>

#include "dsl/tools/tune/space.h"

namespace weft::tune {

enum class Verdict {
  pending,
  timed,
  pruned,   ///< By its counts, before it was compiled.
  refused,  ///< By the compiler, or at this size.
  crashed,
  out_of_time,
  out_of_memory,
  inexact,  ///< Outside the rounding bound under `fast_math`, as a badly conditioned algorithm may be.
  wrong,    ///< A fault of Weft's.
};

/// As the log spells them.
inline constexpr std::array<std::string_view, 9> verdict_names = {
    "pending", "timed", "pruned", "refused", "crashed", "out_of_time", "out_of_memory", "inexact", "wrong"};

inline std::string name_of(Verdict verdict) { return std::string(verdict_names.at(static_cast<std::size_t>(verdict))); }

/// A candidate, and what became of it.
struct Trial {
  std::string origin;  ///< Its space, or its autoscheduler.
  Genes genes;
  int parent = -1;  ///< The place of the trial that it was bred from.
  std::string schedule;
  Verdict verdict = Verdict::pending;
  std::string detail;
  double at = 0;  ///< Seconds of search before its verdict, those of earlier runs included.
  double seconds = 0;
  /// The best score so far, times the ratio of their times side by side. Unlike `seconds` it does not drift with the
  /// machine's load.
  double score = 0;
  double operations = 0;  ///< For each output point.
  double bytes_moved = 0;
};

}  // namespace weft::tune
