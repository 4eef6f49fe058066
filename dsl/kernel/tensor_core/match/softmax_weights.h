#pragma once

#include "dsl/kernel/tensor_core/match/contraction.h"

namespace weft::tensor_core {

/// A score for each key, with the mask that hides some keys. Keys run along the depth axis.
struct Scores {
  Expr value;
  std::vector<Expr> conditions;  ///< A key is visible if all hold.

  /// Adds each conjunct of `condition` that is not already among the conditions.
  void require(const Expr& condition);
  bool same_as(const Scores& other) const;
};

/// Strips each `select(visible, ..., -inf)` from around a score, and records its condition.
Scores read_scores(const Expr& value);

/// An expression that is `outer(exp(score − shift))`, where `outer` is linear and neither it nor the shift changes
/// with the key. So its sum over keys is `outer` of the exponentials' sum.
struct Weights {
  Scores scores;
  Expr shift;
  std::function<Expr(const Expr&)> outer;
};

/// Returns nothing if the expression does not have that form. Any rounding of a weight to 16 bits is ignored.
std::optional<Weights> read_weights(const Expr& value);

/// For an update of the form max(running, term), returns the term. Otherwise the result is undefined.
Expr maximised_term(const Reduction& reduction);

/// Splits a score into a part that varies and a positive factor that does not, which may be undefined.
std::pair<Expr, Expr> split_factor(const Expr& score);

}  // namespace weft::tensor_core
