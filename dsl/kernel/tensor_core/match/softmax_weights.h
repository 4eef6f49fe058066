#pragma once

#include "dsl/kernel/tensor_core/match/contraction.h"

namespace weft::tensor_core {

/// A score for each key, of which some may be hidden. Keys run along the depth axis.
struct Scores {
  Expr value;
  std::vector<Expr> conditions;  ///< A key is visible if all hold.

  /// Adds the parts of a conjunction that it lacks.
  void require(const Expr& condition);
  bool same_as(const Scores& other) const;
};

/// Takes off each `select(visible, ..., -inf)` around a score.
Scores read_scores(const Expr& value);

/// An expression that is `outer(exp(score − shift))`, where `outer` is linear and neither it nor the shift changes
/// with the key. So its sum over keys is `outer` of the exponentials' sum.
struct Weights {
  Scores scores;
  Expr shift;
  std::function<Expr(const Expr&)> outer;
};

/// Nothing if the expression is no such thing. Any rounding of a weight to 16 bits is left out.
std::optional<Weights> read_weights(const Expr& value);

/// What an update takes the larger of, beside its own value. Undefined if it does something else.
Expr maximised_term(const Reduction& reduction);

/// Splits a score into a part that varies and a positive factor that does not, which may be undefined.
std::pair<Expr, Expr> split_factor(const Expr& score);

}  // namespace weft::tensor_core
