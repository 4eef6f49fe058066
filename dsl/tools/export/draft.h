#pragma once

#include <weft/schedule.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/algorithm_state.h"

namespace weft {

/// A schedule being written from Halide's state, and the names that it has for Halide's Funcs and Vars.
class Draft {
 public:
  /// `names` maps the names in Halide's scheduled graph to the algorithm's.
  Draft(const Algorithm::State& algorithm, const Renaming& names);

  Schedule schedule;
  std::vector<std::string> notes;   ///< What was left out, and why.
  bool limits_sizes = false;        ///< Whether a tail strategy that it names would rule out some sizes.
  std::set<std::string> placed_at;  ///< Halide's names for the loops that some level or prefetch refers to.

  void add(const Term& subject, const std::string& directive, std::vector<Term> arguments = {});
  /// Adds a directive with a result, such as `in` or `rfactor`, and returns the name that the result is bound to.
  Term make(const Term& subject, const std::string& directive, std::vector<Term> arguments, const std::string& wanted);
  /// Runs `write`. If that needs an expression that the language lacks, takes back what it added and leaves a note.
  bool attempt(const std::string& what, const std::function<void()>& write);

  bool knows(const std::string& func) const { return funcs_.contains(func); }
  void name_func(const std::string& func, const Term& name) { funcs_[func] = name.text; }
  Term func(const std::string& func) const;
  /// Stage 0 is the pure definition.
  Term stage(const std::string& func, int index) const;
  /// A Var, an RVar or a loop. If Halide made its name up, it gets a free name like `wanted`.
  Term var(const std::string& loop, const std::string& wanted = "v");
  /// One of the algorithm's own Vars or RVars, by the algorithm's name.
  Term algorithm_var(const std::string& name) const;
  /// An input or output buffer, by Halide's name.
  Term buffer(const std::string& name) const;
  /// Call it only within `attempt`, since it throws if the language cannot express the value.
  Term expr(const Expr& expr) const;

 private:
  const Algorithm::State& algorithm_;
  std::map<std::string, std::string> funcs_;
  std::map<std::string, std::string> vars_;
  std::set<std::string> taken_;
};

}  // namespace weft
