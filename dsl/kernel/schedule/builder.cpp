#include <weft/schedule_builder.h>

#include <algorithm>
#include <span>

#include "dsl/kernel/schedule/builtins.h"
#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/expression_evaluator.h"
#include "dsl/kernel/schedule/results.h"
#include "dsl/kernel/schedule/term.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

/// Printing and parsing again gives the builder the language's own checks, and gives its directives spans.
Schedule reparse(const Schedule& schedule) { return ScheduleFile::parse(to_string(schedule), "<builder>").evaluate(); }

bool takes_text(const DirectiveSpec& spec, std::size_t index) {
  return std::ranges::any_of(spec.overloads, [&](const std::vector<ParamSpec>& overload) {
    return index < overload.size() && overload[index].kind == ParamKind::text;
  });
}

}  // namespace

struct ScheduleBuilder::State {
  ScheduleContext context;
  Schedule schedule;
  UniqueNames names;

  Term value_of(const Argument& argument, bool is_message) const {
    if (argument.form_ == Argument::Form::handle) return evaluate_text({"<builder>", argument.text_}, {});
    if (argument.form_ == Argument::Form::text) {
      return is_message ? string_term(argument.text_) : evaluate_text({"<builder>", argument.text_}, context);
    }
    Term list = list_term({});
    for (const Argument& item : argument.items_) list.operands.push_back(value_of(item, false));
    return list;
  }

  /// Returns what the directive evaluates to. One that is refused leaves the schedule as it was.
  Term add(const Term& subject, const std::string& name, std::span<const Argument> arguments) {
    Directive draft{.subject = subject, .name = name};
    const DirectiveSpec& spec = spec_of(draft);
    while (!arguments.empty() && arguments.back().form_ == Argument::Form::absent) {
      arguments = arguments.first(arguments.size() - 1);
    }
    for (const Argument& argument : arguments) {
      draft.arguments.push_back(value_of(argument, takes_text(spec, draft.arguments.size())));
    }
    Directive directive = reparse({{draft}}).directives.at(0);
    names.reserve(directive);
    if (spec.makes_result) directive.result = names.claim(directive.result);
    schedule.directives.push_back(directive);
    return spec.makes_result ? name_term(directive.result) : subject;
  }
};

ScheduleBuilder::Argument::Argument(const Handle& handle) : form_(Form::handle), text_(to_string(handle.term_)) {}

ScheduleBuilder::Handle ScheduleBuilder::Handle::select(const std::string& method, std::vector<Term> arguments) const {
  return {state_, call_method(term_, {method, std::move(arguments)}, state_->context).value()};
}

ScheduleBuilder::Handle ScheduleBuilder::Handle::update(int index) const {
  return select("update", {integer_term(index)});
}

ScheduleBuilder::Handle ScheduleBuilder::Handle::dim(int index) const { return select("dim", {integer_term(index)}); }

ScheduleBuilder::Handle ScheduleBuilder::Handle::output_buffer() const { return select("output_buffer", {}); }

ScheduleBuilder::Handle ScheduleBuilder::Handle::call(const std::string& name,
                                                      const std::vector<Argument>& arguments) const {
  return {state_, state_->add(term_, name, arguments)};
}

ScheduleBuilder::ScheduleBuilder(ScheduleContext context)
    : state_(std::make_shared<State>(State{std::move(context)})) {}

ScheduleBuilder::Handle ScheduleBuilder::func(const std::string& name) const {
  Term func = name_term(name);
  if (!is_plain_name(func))
    refuse({}, excerpt(string_term(name)) + " cannot name a Func", "use the name in the generator");
  return {state_, std::move(func)};
}

void ScheduleBuilder::call(const std::string& name, const std::vector<Argument>& arguments) const {
  state_->add(name_term(""), name, arguments);
}

Schedule ScheduleBuilder::schedule() const { return reparse(state_->schedule); }

}  // namespace weft
