#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/reduction_order.h"
#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/tensor_core/settings.h"

namespace weft {

/// A definition that has loops: a Func's pure one (index 0), an update, or a specialization of either.
struct StageRef {
  ir::Function func;
  ir::Definition definition;
  int index = 0;

  Halide::Stage halide() const { return {func, definition, static_cast<std::size_t>(index)}; }
  std::vector<ir::Dim>& loops() { return definition.schedule().dims(); }
  /// As a schedule spells it: `f` or `f.update(0)`.
  std::string name() const;
};

/// The state of applying a schedule. It resolves the schedule's names to the Funcs and buffers of one algorithm's copy.
class ApplyState {
 public:
  ApplyState(const Algorithm& algorithm, const Target& target, Tails tails);

  ScheduledGraph scheduled;  ///< Until the end, its graph also lists Funcs that nothing reads.
  /// Maps each clone and rfactor intermediate to the Func that it came from, whose fast_math it inherits.
  std::map<std::string, std::string> parents;
  int new_funcs = 0;
  std::map<std::string, tensor_core::Settings> matrix_settings;  ///< By Func.
  /// The Func and the inner loop of each split whose tail strategy the schedule names.
  std::set<std::pair<std::string, std::string>> named_tails;
  /// Checks that must wait for the whole schedule, since directives may come in any order.
  std::vector<std::function<void()>> final_checks;

  ir::Function func(const Term& term) const;
  StageRef stage(const Term& term) const;
  /// An input, or the first buffer of an output.
  Halide::Parameter buffer(const Term& term) const;
  /// `buffer.dim(i)`
  std::pair<Halide::Parameter, int> dimension(const Term& term) const;
  Expr expr(const Term& term) const;
  Expr int32(const Term& term) const;
  Halide::LoopLevel level(const Term& func, const Term& var, int stage = -1);
  Halide::LoopLevel level(const Term& term);

  /// Returns `wanted`, with a numeric suffix if a Func or an input already has that name.
  std::string free_name(const std::string& wanted) const;
  void bind(const std::string& name, const ir::Function& func);
  void bind(const std::string& name, const StageRef& specialization);

  /// Adds a final check that a Func, whose rounding this directive changes, is under fast_math.
  void require_fast_math(const std::string& name, const Directive& directive);
  /// Refuses a directive that rearranges an update's steps, unless the update obeys the `needed` laws. For a float
  /// update it also adds a final check that the Func is under fast_math.
  void allow_reordering(const StageRef& stage, const Directive& directive,
                        ReductionLaws needed = ReductionLaws::commutative);
  bool has_fast_math(const std::string& func) const;

 private:
  std::map<std::string, ir::Function> names_;
  std::map<std::string, StageRef> specializations_;
};

/// Checks one directive, and applies it. The checks that need the whole schedule are left in `final_checks`.
void apply_directive(ApplyState& state, const Directive& directive);

/// Says in which ways, if any, the steps of an update can run at once.
std::string parallel_hint(const StageRef& stage);

/// Refuses to change the order of a reduction that is not known to be associative and commutative.
[[noreturn]] void refuse_reordering(const StageRef& stage, const Span& span);

/// Returns Halide's name for a loop that a schedule names, whether or not the loop exists yet.
std::string loop_name(const ir::Function& func, const Term& var);

/// Returns the stage's loop with this name, or refuses the name.
ir::Dim find_loop(StageRef stage, const Term& var);

/// Returns the Func's pure Var with this name, or refuses the name.
Halide::Var find_dimension(const ir::Function& func, const Term& var);

Halide::VarOrRVar var_of(const ir::Dim& loop);

/// What a directive's handler receives: the directive, its arguments by name, and the state to change.
struct DirectiveCall {
  ApplyState& state;
  const Directive& directive;
  const NamedArguments& arguments;
  std::vector<std::string> loops;  ///< The handler adds the loops that it makes or marks.

  bool has(const char* name) const { return arguments.contains(name); }
  const Term& operator[](const char* name) const { return arguments.find(name)->second; }
  StageRef stage() const { return state.stage(directive.subject); }
  ir::Function func() const { return state.func(directive.subject); }
};

using Handlers = std::map<std::string, std::function<void(DirectiveCall&)>, std::less<>>;

Handlers loop_directives();
Handlers placement_directives();
Handlers deriving_directives();
Handlers buffer_directives();

}  // namespace weft
