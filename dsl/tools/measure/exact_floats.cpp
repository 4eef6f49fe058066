#include "dsl/tools/measure/exact_floats.h"

#include <weft/error.h>

#include <array>

namespace weft {

ExactFloats try_exact_floats(Schedule schedule, const std::function<bool(const Schedule&)>& agrees) {
  const auto is_fast_math = [](const Directive& directive) { return directive.name == "fast_math"; };
  if (std::erase_if(schedule.directives, is_fast_math) == 0) return ExactFloats::untried;
  try {
    return agrees(schedule) ? ExactFloats::agree : ExactFloats::differ;
  } catch (const Error& error) {
    // The difference itself must still be reported, whatever has gone wrong with this second run.
    return error.code() == Error::bad_schedule ? ExactFloats::refused : ExactFloats::untried;
  }
}

std::string to_string(ExactFloats outcome) {
  return std::array{"untried", "agree", "differ", "refused"}.at(static_cast<std::size_t>(outcome));
}

std::string describe(ExactFloats outcome) {
  switch (outcome) {
    case ExactFloats::agree:
      return "exact floats remove the difference, so rounding causes it: take fast_math off the Funcs that are "
             "sensitive to that\n";
    case ExactFloats::differ: return "exact floats do not remove the difference, so fast_math is not its cause\n";
    case ExactFloats::refused:
      return "exact floats could not be tried, since a directive needs fast_math: remove fast_math to see which\n";
    default: return "";
  }
}

}  // namespace weft
