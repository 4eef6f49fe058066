#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/schedule/builtins.h"
#include "dsl/kernel/schedule/syntax.h"

namespace weft {

struct Variable {
  std::optional<Term> value;  ///< Empty from a declaration with no value until an assignment.
  BindingType type = BindingType::any;
  bool is_const = false;
  std::size_t scope = 0;  ///< How many scopes are open around it.
};

/// What evaluation has built so far.
struct Evaluation {
  const ScheduleContext& context;
  /// For each name, its bindings from the outermost to the innermost.
  std::map<std::string, std::vector<Variable>> bindings;
  /// The Funcs and stages that its directives make still have provisional names (see results.h).
  Schedule schedule;
  std::size_t steps = 0;

  /// The innermost binding of `name`, or null.
  Variable* find(const std::string& name);
  /// Charges for one name or statement, and refuses it at `span` once the limit on steps is passed.
  void charge(const std::string& text, const Span& span);
};

/// The value of an expression, with its span. The directives that it calls are checked and added to the schedule.
Term evaluate(const Expression& expression, Evaluation& evaluation);

/// The value of text that is one expression and calls no directive. Enumerators keep their prefixes.
Term evaluate_text(Source source, const ScheduleContext& context);

}  // namespace weft
