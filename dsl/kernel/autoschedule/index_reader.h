#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/analysis/arguments.h"
#include "dsl/kernel/autoschedule/indices.h"

namespace weft::rules {

/// Turns the Exprs of one stage, which have no `let`, into Indices.
class IndexReader {
 public:
  /// `loops` has Halide's names of the stage's Vars and then of its RVars.
  IndexReader(std::vector<std::string> loops, const ArgumentValues& arguments)
      : loops_(std::move(loops)), arguments_(arguments) {}

  Index read(const Expr& expr);

  /// Whether an index so far was clamped, as a boundary condition's is.
  bool has_seen_clamp() const { return has_seen_clamp_; }

 private:
  Index derive(const Expr& expr);
  Index number(double value, bool is_constant) const;
  Index variable(const ir::Variable& variable) const;
  Index call(const ir::Call& call);
  Index extremum(const Index& a, const Index& b, bool is_min);
  /// Anything that an Expr's type holds.
  Index unknown(const Expr& expr);

  const std::vector<std::string> loops_;
  const ArgumentValues& arguments_;
  std::map<Expr, Index, Halide::ExprCompare> known_;
  bool has_seen_clamp_ = false;
};

}  // namespace weft::rules
