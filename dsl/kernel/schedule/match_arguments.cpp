#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/operators.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Term::Kind;
using Overload = std::vector<ParamSpec>;

/// The smallest part of an argument that does not match its parameter's kind.
struct ArgumentMismatch {
  Term term;
  std::string wanted;
  const Enumeration* enumeration = nullptr;
  int depth = 0;  ///< The number of lists around `term` that did match.
};
using MaybeMismatch = std::optional<ArgumentMismatch>;

MaybeMismatch expect(bool fits, const Term& term, const char* wanted) {
  return fits ? MaybeMismatch() : ArgumentMismatch{term, wanted};
}

bool is_integer(const Term& term) { return term.kind == Kind::integer || (is_symbolic(term) && !is_condition(term)); }

MaybeMismatch find_mismatch(const Term& term, ParamKind kind, std::string_view enumeration);

/// With one kind, the list may have any length. With several kinds, it must have exactly one item of each.
MaybeMismatch list_mismatch(const Term& term, const std::vector<ParamKind>& kinds, std::string_view enumeration,
                            const char* wanted) {
  const std::size_t count = term.operands.size();
  if (term.kind != Kind::list || count == 0 || (kinds.size() > 1 && count != kinds.size()))
    return ArgumentMismatch{term, wanted};
  for (std::size_t i = 0; i < count; ++i) {
    if (MaybeMismatch fault = find_mismatch(term.operands[i], kinds[i % kinds.size()], enumeration)) {
      ++fault->depth;
      return fault;
    }
  }
  return {};
}

MaybeMismatch pairs_mismatch(const Term& term, ParamKind second, std::string_view enumeration) {
  const char* wanted = "a list of braced pairs";
  if (term.kind != Kind::list || term.operands.empty()) return ArgumentMismatch{term, wanted};
  for (const Term& pair : term.operands) {
    if (MaybeMismatch fault = list_mismatch(pair, {ParamKind::var, second}, enumeration, wanted)) {
      ++fault->depth;
      return fault;
    }
  }
  return {};
}

MaybeMismatch level_mismatch(const Term& term) {
  const char* wanted = "a loop level such as LoopLevel(f, x)";
  if (is_loop_level(term) && term.text != "LoopLevel") return {};
  if (!is_loop_level(term) && term.kind != Kind::list) return ArgumentMismatch{term, wanted};
  const std::vector<Term>& parts = term.operands;
  if (parts.size() != 2 && parts.size() != 3) return ArgumentMismatch{term, wanted};
  if (!is_plain_name(parts[0])) return ArgumentMismatch{parts[0], "a Func"};
  if (!is_plain_name(parts[1])) return ArgumentMismatch{parts[1], "a Var"};
  return parts.size() == 2 ? MaybeMismatch() : expect(parts[2].kind == Kind::integer, parts[2], "a stage's number");
}

MaybeMismatch find_mismatch(const Term& term, ParamKind kind, std::string_view enumeration) {
  const auto list_of = [&](ParamKind item, const char* wanted) {
    return list_mismatch(term, {item}, enumeration, wanted);
  };
  const auto one_or_list_of = [&](ParamKind item) {
    return term.kind == Kind::list ? list_of(item, "a list of at least one item")
                                   : find_mismatch(term, item, enumeration);
  };
  switch (kind) {
    case ParamKind::var: return expect(is_plain_name(term), term, "a Var");
    case ParamKind::new_var: return expect(is_plain_name(term), term, "a name for a new Var");
    case ParamKind::vars: return list_of(ParamKind::var, "a list of Vars");
    case ParamKind::new_vars: return list_of(ParamKind::new_var, "a list of names for new Vars");
    case ParamKind::func: return expect(is_plain_name(term), term, "a Func");
    case ParamKind::funcs: return one_or_list_of(ParamKind::func);
    case ParamKind::stage: return expect(is_stage(term), term, "a Func or one of its updates");
    case ParamKind::level: return level_mismatch(term);
    case ParamKind::size:
    case ParamKind::integer: return expect(is_integer(term), term, "an integer");
    case ParamKind::sizes: return list_of(ParamKind::size, "a list of integers");
    case ParamKind::integers: return list_of(ParamKind::integer, "a list of integers");
    case ParamKind::condition: return expect(term.kind == Kind::boolean || is_symbolic(term), term, "a condition");
    case ParamKind::flag: return expect(term.kind == Kind::boolean, term, "true or false");
    case ParamKind::text: return expect(term.kind == Kind::string, term, "a string");
    case ParamKind::choices: return one_or_list_of(ParamKind::choice);
    case ParamKind::var_pairs: return pairs_mismatch(term, ParamKind::new_var, enumeration);
    case ParamKind::var_choices: return pairs_mismatch(term, ParamKind::choice, enumeration);
    case ParamKind::choice: break;
  }
  const Enumeration* choices = find_enumeration(enumeration);
  return choices->holds(term) ? MaybeMismatch() : ArgumentMismatch{term, fmt::format("a {}", enumeration), choices};
}

/// Gathers loose Vars into a list, to give one argument for each parameter. Returns nothing if the count is wrong.
std::optional<std::vector<Term>> distribute(const Overload& overload, std::vector<Term> arguments) {
  for (std::size_t i = 0; i < std::min(overload.size(), arguments.size()); ++i) {
    if (!takes_loose_vars(overload, i) || arguments[i].kind == Kind::list) continue;
    const auto first = arguments.begin() + i;
    const bool has_option = i + 1 < overload.size() && i + 1 < arguments.size() && is_enumerator(arguments.back());
    const auto last = arguments.end() - (has_option ? 1 : 0);
    Term list = with_span(list_term({first, last}), {first->span.source, first->span.begin, (last - 1)->span.end});
    *first = std::move(list);
    arguments.erase(first + 1, last);
  }
  if (arguments.size() > overload.size()) return {};
  if (arguments.size() < overload.size() && !overload[arguments.size()].optional) return {};
  return arguments;
}

std::string usage(const DirectiveSpec& spec) {
  std::vector<std::string> forms;
  forms.reserve(spec.overloads.size());
  for (const Overload& overload : spec.overloads) forms.push_back(signature(spec, overload));
  return fmt::format("write {}", fmt::join(forms, "\n      or "));
}

void check_subject(const Directive& directive, const DirectiveSpec& spec) {
  const Term& subject = directive.subject;
  const bool on_pipeline = subject.kind == Kind::name && subject.text.empty();
  if (on_pipeline && spec.applies_to_pipeline) return;
  const Term& root = root_of(subject);
  const auto require = [&](bool fits, const char* wanted, const char* path) {
    if (fits) return;
    refuse(directive.span,
           on_pipeline ? fmt::format("{} must be called on {}", spec.name, wanted)
                       : fmt::format("{} must be called on {}, not on {}", spec.name, wanted, excerpt(subject)),
           fmt::format("write {}{}.{}", is_plain_name(root) ? excerpt(root) : "f", path,
                       signature(spec, spec.overloads.front())));
  };
  switch (spec.subject) {
    case SubjectKind::stage: return require(is_stage(subject), "a Func or one of its updates", "");
    case SubjectKind::product:
    case SubjectKind::func: return require(is_plain_name(subject), "a whole Func", "");
    case SubjectKind::buffer: return require(is_buffer(subject), "an input or an output", "");
    case SubjectKind::dimension: return require(is_method(subject, "dim"), "a dimension of a buffer", ".dim(0)");
  }
}

void check_range(const Term& term, const DirectiveSpec& spec, const ParamSpec& param) {
  if (term.kind == Kind::list || is_loop_level(term)) {
    for (const Term& item : term.operands) check_range(item, spec, param);
  }
  if (term.kind != Kind::integer) return;
  using Limits = std::numeric_limits<std::int32_t>;
  const std::int64_t least = param.kind == ParamKind::size || param.kind == ParamKind::sizes ? 1 : Limits::min();
  if (term.integer >= least && term.integer <= Limits::max()) return;
  refuse(term.span,
         fmt::format("{}'s {} must {}, not {}", spec.name, param.name,
                     least == 1 && term.integer < 1 ? "be positive" : "fit in 32 bits", term.integer),
         fmt::format("use a value from {} to {}", least, Limits::max()));
}

/// Checks a list's length. In a directive that has `vars`, every later list must have one item for each Var.
void check_length(const Term& list, const DirectiveSpec& spec, const ParamSpec& param, const NamedArguments& earlier) {
  std::vector<std::size_t> counts = param.counts;
  if (const auto vars = earlier.find("vars"); vars != earlier.end()) counts = {vars->second.operands.size()};
  if (counts.empty() || std::ranges::find(counts, list.operands.size()) != counts.end()) return;
  refuse(list.span,
         fmt::format("the number of {}'s {} must be {}, not {}", spec.name, param.name, fmt::join(counts, " or "),
                     list.operands.size()),
         usage(spec));
}

/// Checks the values of arguments whose kinds match, and puts each in its canonical form.
NamedArguments name_arguments(const DirectiveSpec& spec, const Overload& overload, std::vector<Term> arguments) {
  NamedArguments named;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ParamSpec& param = overload[i];
    Term term = without_prefixes(std::move(arguments[i]));
    const Span span = term.span;
    check_range(term, spec, param);
    if (term.kind == Kind::list && param.kind == ParamKind::level) {
      term = call_term("LoopLevel", std::move(term.operands));
    } else if (term.kind == Kind::list) {
      check_length(term, spec, param, named);
    } else if (param.kind == ParamKind::funcs || param.kind == ParamKind::choices) {
      const auto vars = named.find("vars");
      term = list_term(std::vector(vars == named.end() ? 1 : vars->second.operands.size(), term));
    }
    named.emplace(param.name, with_span(std::move(term), span));
  }
  return named;
}

}  // namespace

NamedArguments match_arguments(const Directive& directive) {
  const DirectiveSpec& spec = spec_of(directive);
  check_subject(directive, spec);

  // If no overload matches, report the mismatch in the one that matched the most arguments.
  MaybeMismatch best;
  std::size_t best_index = 0;
  std::string_view best_param;
  for (const Overload& overload : spec.overloads) {
    std::optional<std::vector<Term>> arguments = distribute(overload, directive.arguments);
    if (!arguments) continue;
    MaybeMismatch fault;
    std::size_t i = 0;
    for (; i < arguments->size(); ++i) {
      fault = find_mismatch((*arguments)[i], overload[i].kind, overload[i].enumeration);
      if (fault) break;
    }
    if (!fault) return name_arguments(spec, overload, std::move(*arguments));
    if (!best || std::pair(i, fault->depth) > std::pair(best_index, best->depth)) {
      best = std::move(fault);
      best_index = i;
      best_param = overload[i].name;
    }
  }
  if (!best) {
    const std::size_t count = directive.arguments.size();
    refuse(directive.span, fmt::format("{} does not take {} argument{}", spec.name, count, count == 1 ? "" : "s"),
           usage(spec));
  }
  refuse(best->term.span,
         fmt::format("expected {} for {}'s {}, not {}", best->wanted, spec.name, best_param, excerpt(best->term)),
         best->enumeration && best->term.kind == Kind::name
             ? suggest(best->term.text, best->enumeration->enumerators, "choices")
             : usage(spec));
}

}  // namespace weft
