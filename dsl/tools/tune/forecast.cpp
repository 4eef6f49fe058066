#include "dsl/tools/tune/forecast.h"

#include <algorithm>
#include <cmath>

namespace weft::tune {
namespace {

/// The limit keeps one outlier from deciding the fit.
double log_ratio(double child, double parent) { return std::clamp(std::log(child / parent), -1.0, 1.0); }

std::pair<double, double> changes(const Trial& child, const Trial& parent) {
  return {log_ratio(child.operations + 1, parent.operations + 1),
          log_ratio(child.bytes_moved + 1, parent.bytes_moved + 1)};
}

}  // namespace

Forecast Forecast::from(const std::vector<Trial>& trials) {
  constexpr double ridge = 0.1;
  const Forecast usual;
  double xx = ridge, xy = 0, yy = ridge, xz = ridge * usual.operations_power, yz = ridge * usual.bytes_power;
  for (const Trial& trial : trials) {
    if (trial.verdict != Verdict::timed || trial.parent < 0 || trials[trial.parent].verdict != Verdict::timed) continue;
    const auto [x, y] = changes(trial, trials[trial.parent]);
    const double z = log_ratio(trial.score, trials[trial.parent].score);
    xx += x * x;
    xy += x * y;
    yy += y * y;
    xz += x * z;
    yz += y * z;
  }
  const double determinant = xx * yy - xy * xy;
  return {(xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant};
}

double Forecast::score_of(const Trial& child, const Trial& parent) const {
  const auto [x, y] = changes(child, parent);
  return parent.score * std::exp(operations_power * x + bytes_power * y);
}

}  // namespace weft::tune
