#pragma once

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string>

#include "tests/support/programs/command.h"

namespace weft::test {

/// Runs a command at a usual size and at ten times that. The bounds lie between in step, 10, and quadratic, 100.
inline void check_growth(const std::string& what, int usual, const std::function<Outcome(int size)>& run,
                         int status = 0) {
  constexpr double shortest_seconds = 0.05;  // Anything less is mostly noise.
  run(usual);                                // Compiles the kernels.
  const Outcome small = run(usual), large = run(10 * usual);
  REQUIRE_MESSAGE(small.status == status, small.err);
  REQUIRE_MESSAGE(large.status == status, large.err);
  MESSAGE(fmt::format("{}: {:.2f} s and {} MiB at {}, and {:.2f} s and {} MiB at ten times that", what, small.seconds,
                      small.peak_bytes >> 20, usual, large.seconds, large.peak_bytes >> 20));
  CHECK(large.seconds < 30 * std::max(small.seconds, shortest_seconds));
  CHECK(large.peak_bytes < 12 * small.peak_bytes);
}

}  // namespace weft::test
