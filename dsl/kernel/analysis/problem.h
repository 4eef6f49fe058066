#pragma once

#include <weft/kernel.h>

#include <map>
#include <string>

#include "dsl/kernel/analysis/machine.h"

namespace weft {

/// The call that is to be explained or scheduled.
struct Problem {
  std::map<std::string, Shape> shapes;  ///< Of every input buffer, and of any output whose extents are free.
  Tensors scalars;                      ///< Those left out take their defaults.
  Machine machine = this_machine();
};

}  // namespace weft
