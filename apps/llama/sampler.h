#pragma once

#include <cstdint>
#include <random>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "apps/llama/generation_config.h"

namespace weft::llama {

/// Draws tokens from softmax(logits / temperature), as the config adjusts and narrows it. At a temperature of 0 it
/// is greedy, and takes the first of any that tie.
class Sampler {
 public:
  Sampler(double temperature, std::uint64_t seed, GenerationConfig config = {}, const Tokens& prompt = {})
      : temperature_(temperature), random_(seed), config_(std::move(config)), seen_(prompt.begin(), prompt.end()) {}

  /// Whether every token is simply that of the greatest logit.
  bool takes_greatest() const { return temperature_ == 0 && !adjusts(); }

  /// Logits that hold a NaN, or whose greatest is infinite, are an Error.
  Token sample(std::span<const float> logits);

 private:
  bool adjusts() const { return config_.repetition_penalty != 1 || !config_.suppress_tokens.empty(); }
  std::span<const float> adjusted(std::span<const float> logits);
  /// Sets the weights of the tokens that top-k, top-p and min-p leave out to 0.
  void narrow();
  Token draw(std::span<const float> logits, Token best);

  double temperature_;
  std::mt19937_64 random_;
  GenerationConfig config_;
  std::set<Token> seen_;
  std::vector<float> adjusted_;
  std::vector<double> weights_;  ///< Relative to the best token, until a draw sums them.
};

}  // namespace weft::llama
