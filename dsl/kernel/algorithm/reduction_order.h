#pragma once

#include <functional>
#include <optional>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The algebraic laws that an update obeys, apart from float rounding. They decide how its steps may be rearranged.
enum class ReductionLaws {
  none,
  associative,  ///< Runs of consecutive steps may be reduced separately, if the results are combined in order.
  commutative,  ///< It is also associative, so the steps may run in any order.
};

/// Matches the update against a short list of operations that are known to be associative. Halide's own table holds
/// some that are not, and treats argmax as commutative although its ties depend on the order.
ReductionLaws laws_of(const ir::Function& func, const ir::Definition& update);

/// An update of one value, as `combine(accumulator, term)`.
struct Fold {
  Expr term, identity;
  std::function<Expr(const Expr&, const Expr&)> combine;
};

/// It matches a sum or a product of integers that wraps by casts, and an extremum in which NaN wins. They are
/// commutative, but are not in Halide's table.
std::optional<Fold> as_fold(const ir::Function& func, const ir::Definition& update);

/// Whether `rfactor` knows the update's operation, from Halide's table or as a Fold.
bool suits_rfactor(const ir::Function& func, const ir::Definition& update);

/// Makes the accumulator the second operand of each `min` and `max` in a float reduction, so that NaN terms are
/// skipped. `max(a, b)` gives `b` if either is NaN, so with the accumulator first a NaN would discard all the earlier
/// terms, and the result would depend on their order.
void put_accumulator_last(const ir::Function& func, ir::Definition update);

}  // namespace weft
