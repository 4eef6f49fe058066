#include "apps/llama/sampler.h"

#include <algorithm>
#include <cmath>

#include "runtime/fail.h"

namespace weft::llama {

Token Sampler::sample(std::span<const float> logits) {
  float peak = logits[0];
  std::size_t best = 0;
  for (std::size_t i = 1; i < logits.size(); ++i) {
    if (logits[i] <= peak) [[likely]]
      continue;
    if (std::isnan(peak)) break;
    peak = logits[best = i];
  }
  if (!std::isfinite(peak)) {
    fail("the model gives token {} the logit {}\nhint: the weights may be damaged, or may need --type f32", best, peak);
  }
  if (temperature_ == 0) return static_cast<Token>(best);

  running_totals_.clear();
  double total = 0;
  for (const float logit : logits) {
    running_totals_.push_back(total += std::exp(static_cast<float>((logit - peak) / temperature_)));
  }
  // The standard's distributions differ between libraries, and its engines do not.
  const double point = std::ldexp(static_cast<double>(random_() >> 11), -53) * total;
  const auto found = std::ranges::upper_bound(running_totals_, point);
  return static_cast<Token>(found == running_totals_.end() ? best : found - running_totals_.begin());
}

}  // namespace weft::llama
