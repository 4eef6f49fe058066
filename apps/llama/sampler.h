#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "apps/llama/config.h"

namespace weft::llama {

/// Draws tokens from softmax(logits / temperature). At 0 it takes the first of the greatest.
class Sampler {
 public:
  Sampler(double temperature, std::uint64_t seed) : temperature_(temperature), random_(seed) {}

  /// Logits that hold a NaN, or whose greatest is infinite, are an Error.
  Token sample(std::span<const float> logits);

 private:
  double temperature_;
  std::mt19937_64 random_;
  std::vector<double> running_totals_;
};

}  // namespace weft::llama
