#pragma once

#include <string>

namespace weft {

/// What became of a wrong answer when its schedule was run again without `fast_math`.
enum class ExactFloats {
  untried,  ///< The answer was right, or the schedule has no `fast_math`.
  agree,
  differ,
  refused,  ///< Some directive needs `fast_math`, as an `rfactor` of a float sum does.
};

/// The enumerator's name.
std::string to_string(ExactFloats outcome);

/// A line that says what follows from the outcome, or nothing if it is `untried`.
std::string describe(ExactFloats outcome);

}  // namespace weft
