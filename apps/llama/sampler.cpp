#include "apps/llama/sampler.h"

#include <fmt/format.h>
#include <weft/error.h>
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace weft::llama {
namespace {

Token greatest(std::span<const float> logits) {
  float peak = logits[0];
  std::size_t best = 0;
  for (std::size_t i = 1; i < logits.size(); ++i) {
    if (logits[i] <= peak) [[likely]]
      continue;
    if (std::isnan(peak)) break;
    peak = logits[best = i];
  }
  if (!std::isfinite(peak)) {
    throw Error(Error::bad_argument, fmt::format("the model gives token {} the logit {}", best, peak),
                "the weights may be damaged, or may need --type f32");
  }
  return static_cast<Token>(best);
}

}  // namespace

std::span<const float> Sampler::adjusted(std::span<const float> logits) {
  adjusted_.assign(logits.begin(), logits.end());
  const auto penalty = static_cast<float>(config_.repetition_penalty);
  for (const Token token : seen_) {
    float& logit = adjusted_.at(token);
    logit = logit < 0 ? logit * penalty : logit / penalty;
  }
  for (const Token token : config_.suppress_tokens) {
    if (token >= 0 && token < std::ssize(adjusted_)) adjusted_[token] = -INFINITY;
  }
  return adjusted_;
}

void Sampler::narrow() {
  std::vector<double> kept = weights_;
  double least = 0;
  if (config_.top_k > 0 && config_.top_k < std::ssize(kept)) {
    std::ranges::nth_element(kept, kept.begin() + (config_.top_k - 1), std::greater<>());
    least = kept[config_.top_k - 1];
    std::erase_if(kept, [&](double weight) { return weight < least; });
  }
  if (config_.top_p < 1) {
    // The fewest of the likeliest tokens that together reach top_p. A heap spares sorting the many others.
    double missing = config_.top_p * std::accumulate(kept.begin(), kept.end(), 0.0);
    std::ranges::make_heap(kept);
    do {
      std::ranges::pop_heap(kept);
      missing -= least = kept.back();
      kept.pop_back();
    } while (missing > 0 && !kept.empty());
  }
  least = std::max(least, config_.min_p);
  std::ranges::replace_if(weights_, [&](double weight) { return weight < least; }, 0.0);
}

Token Sampler::draw(std::span<const float> logits, Token best) {
  weights_.clear();
  for (const float logit : logits) {
    weights_.push_back(std::exp(static_cast<float>((logit - logits[best]) / temperature_)));
  }
  if (config_.top_k > 0 || config_.top_p < 1 || config_.min_p > 0) narrow();
  std::partial_sum(weights_.begin(), weights_.end(), weights_.begin());
  // The standard's distributions differ between libraries, so the draw uses the engine's bits to be reproducible.
  const double point = std::ldexp(static_cast<double>(random_() >> 11), -53) * weights_.back();
  const auto found = std::ranges::upper_bound(weights_, point);
  return found == weights_.end() ? best : static_cast<Token>(found - weights_.begin());
}

Token Sampler::sample(std::span<const float> logits) {
  if (adjusts()) logits = adjusted(logits);
  const Token best = greatest(logits);
  const Token token = temperature_ == 0 ? best : draw(logits, best);
  seen_.insert(token);
  return token;
}

}  // namespace weft::llama
