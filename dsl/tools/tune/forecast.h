#pragma once

#include <weft/tune.h>

#include <vector>

namespace weft::tune {

/// Predicts a candidate's score from its parent's, as a power of the ratio of each of their counts.
struct Forecast {
  double operations_power = 0.4;
  double bytes_power = 0.3;

  /// Fits the powers to the trials that have been timed, by ridge regression towards the defaults.
  static Forecast from(const std::vector<Trial>& trials);

  double score_of(const Trial& child, const Trial& parent) const;
};

}  // namespace weft::tune
