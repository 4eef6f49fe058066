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

/// The state of applying a schedule: gives its names their meaning in one copy of an algorithm.
class Binding {
 public:
  Binding(const Algorithm& algorithm, const Target& target, Tails tails);

  ScheduledGraph scheduled;  ///< Until the end, its graph lists every Func made, used or not.
  const Tails tails;
  /// For each clone and each rfactor's intermediate, the Func whose arithmetic it does.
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

  /// A name for a new Func that is as near as may be to the schedule's.
  std::string free_name(const std::string& wanted) const;
  void bind(const std::string& name, const ir::Function& func);
  void bind(const std::string& name, const StageRef& specialization);

  /// Refuses a directive that needs more freedom with the order of an update's steps than its operation gives. If that
  /// is on floats, refuses at the end unless the Func is under fast_math by then.
  void allow_reordering(const StageRef& stage, const Directive& directive, Freedom needed = Freedom::any);
  bool has_fast_math(const std::string& func) const;

 private:
  std::map<std::string, ir::Function> names_;
  std::map<std::string, StageRef> specializations_;
};

/// Refuses to change the order of a reduction that is not known to be associative and commutative.
[[noreturn]] void refuse_reordering(const StageRef& stage, const Span& span);

/// Halide's name for the loop that a schedule spells so, whether or not it exists yet.
std::string loop_name(const ir::Function& func, const Term& var);

/// One of the stage's loops.
ir::Dim find_loop(StageRef stage, const Term& var);

/// One of the dimensions that a Func is defined over.
Halide::Var find_dimension(const ir::Function& func, const Term& var);

Halide::VarOrRVar var_of(const ir::Dim& loop);

/// A directive at work.
struct Step {
  Binding& binding;
  const Directive& directive;
  const NamedArguments& arguments;
  std::vector<std::string> loops;  ///< Filled with the loops that it makes or marks.

  bool has(const char* name) const { return arguments.contains(name); }
  const Term& operator[](const char* name) const { return arguments.find(name)->second; }
  StageRef stage() const { return binding.stage(directive.subject); }
  ir::Function func() const { return binding.func(directive.subject); }
};

using Handlers = std::map<std::string, std::function<void(Step&)>, std::less<>>;

Handlers loop_directives();
Handlers placement_directives();
Handlers deriving_directives();
Handlers buffer_directives();

}  // namespace weft
