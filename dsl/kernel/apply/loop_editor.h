#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/apply/apply_state.h"

namespace weft {

/// The primitive changes to a stage's loops, each with its checks. All loop directives are built from them.
class LoopEditor {
 public:
  explicit LoopEditor(DirectiveCall& call) : call_(call), stage_(call.stage()) {}

  /// `tail` is null if the schedule names none.
  void split(const Term& var, const Term& outer, const Term& inner, const Term& factor, const Term* tail);
  void fuse(const Term& inner, const Term& outer, const Term& fused);
  void rename(const Term& var, const Term& name);
  /// Innermost first.
  void reorder(const std::vector<Term>& vars);
  void mark(const Term& var, ir::ForType type);
  void partition(const Term& var, Halide::Partition policy);
  /// Refuses a loop whose iterations would race if they ran in parallel.
  void check_race(const Term& var);

  /// A name for a loop that the schedule makes without naming, such as `x_vector`.
  Term unused_name(const Term& var, const std::string& role);

 private:
  Halide::VarOrRVar new_loop(const Term& name, bool is_rvar, const std::vector<ir::Dim>& replaced);
  void reorder_loops(const std::vector<Halide::VarOrRVar>& vars);
  void check_not_outermost(const Term& var) const;
  void check_not_predicated(const Term& var) const;
  void check_gpu_target() const;

  DirectiveCall& call_;
  StageRef stage_;
};

/// Evaluates a factor, which is a positive constant within the limit or an expression of the pipeline's arguments.
Expr factor_of(const ApplyState& state, const Term& term);

}  // namespace weft
