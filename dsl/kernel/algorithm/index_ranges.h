#pragma once

#include <weft/algorithm.h>

#include <map>
#include <string>

#include "runtime/kernel/binding.h"

namespace weft {

/// The values, both ends included, at which an integer selects something.
struct ValueRange {
  double low = 0, high = 0;
  bool is_promised = false;  ///< The algorithm promises or requires the range, so no value may lie outside it.
};

/// Finds the integer inputs that serve as indices, offsets or lengths, and their ranges at the sizes of one call.
std::map<std::string, ValueRange> index_ranges(const Algorithm& algorithm, const CallBinding& call);

}  // namespace weft
