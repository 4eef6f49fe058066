#include "dsl/kernel/compile/run_time_errors.h"

#include <HalideRuntime.h>

#include <algorithm>
#include <functional>
#include <set>

#include "dsl/kernel/schedule/directive_table.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

bool names_unguarded_tail(const Term& term) {
  return term.text.starts_with("RoundUp") || term.text.starts_with("ShiftInwards") || term.text == "PredicateLoads" ||
         term.text == "PredicateStores" || std::ranges::any_of(term.operands, names_unguarded_tail);
}

bool is_formula(const Term& term) {
  if (term.kind == Term::Kind::list) return std::ranges::any_of(term.operands, is_formula);
  return term.kind == Term::Kind::call || term.kind == Term::Kind::method;
}

bool has_run_time_factor(const Directive& directive) {
  return std::ranges::any_of(match_arguments(directive), [](const auto& argument) {
    return argument.first.find("factor") != std::string::npos && is_formula(argument.second);
  });
}

std::string root_name(const Term& subject) {
  return subject.operands.empty() ? subject.text : root_name(subject.operands[0]);
}

}  // namespace

void blame_schedule(const Schedule& schedule, int code, const std::string& message) {
  const auto blame = [&](const std::function<bool(const Directive&)>& suspect, const std::string& hint) {
    // Halide's message usually names the Func or the buffer.
    for (const bool must_be_named : {true, false}) {
      for (const Directive& directive : schedule.directives) {
        const bool named = message.find(root_name(directive.subject)) != std::string::npos;
        if (!suspect(directive) || (must_be_named && !named)) continue;
        refuse(directive.span, "this " + directive.name + " rules out the size given: " + message, hint,
               Error::rejected_size);
      }
    }
  };
  const auto one_of = [](std::set<std::string> names) {
    return [names = std::move(names)](const Directive& directive) { return names.contains(directive.name); };
  };
  switch (code) {
    case halide_error_code_fold_factor_too_small:
    case halide_error_code_bad_fold:
      return blame(one_of({"fold_storage"}), "fold by more, or leave fold_storage out and let Halide choose");
    case halide_error_code_device_run_failed:
      return blame(one_of({"gpu_tile", "gpu_blocks", "gpu"}), "use a smaller tile, or compute its producers at root");
    case halide_error_code_storage_bound_too_small: return blame(one_of({"bound_storage"}), "raise the bound");
    case halide_error_code_specialize_fail: return blame(one_of({"specialize_fail"}), "add a case for this size");
    case halide_error_code_split_factor_not_positive:
      return blame(has_run_time_factor, "keep the factor positive, as in max(factor, 1)");
    case halide_error_code_constraint_violated:
    case halide_error_code_requirement_failed:
      return blame(one_of({"set_min", "set_extent", "set_bounds", "set_stride"}), "remove the constraint");
    case halide_error_code_access_out_of_bounds:
      if (std::ranges::count(schedule.directives, "any_size", &Directive::name) == 0) {
        blame([](const Directive& directive) { return std::ranges::any_of(directive.arguments, names_unguarded_tail); },
              "leave the tail strategy out, and every size works");
      }
      [[fallthrough]];
    case halide_error_code_explicit_bounds_too_small:
      return blame(one_of({"bound", "bound_extent", "align_bounds", "align_extent", "set_extent", "set_bounds"}),
                   "change or remove the bound");
    default: return;
  }
}

}  // namespace weft
