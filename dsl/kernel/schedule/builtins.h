#pragma once

#include <weft/schedule.h>

#include <optional>
#include <string>
#include <vector>

namespace weft {

/// A call whose arguments have been evaluated.
struct EvaluatedCall {
  std::string name;
  std::vector<Term> arguments;
  Span span;  ///< The span of the name.
};

/// The value of a function that is not a directive, such as `min` or `natural_vector_size`. Refuses an unknown one.
Term call_function(EvaluatedCall call, const ScheduleContext& context);

/// The value of a method that is not a directive, such as `update` or `extent`, or nothing if there is no such method.
std::optional<Term> call_method(const Term& subject, const EvaluatedCall& call, const ScheduleContext& context);

/// The value of a name with a prefix, such as `TailStrategy::RoundUp`.
Term qualified_value(const std::string& name, const Span& span);

/// `subject.name`, which is itself a name unless it is a field of the target.
Term member_of(const Term& subject, const std::string& name, const Span& span, const ScheduleContext& context);

/// An item of a list, or a member of a family of Funcs.
Term item_of(const Term& subject, const Term& index);

/// The number of items in a list, or of Funcs in a family.
std::int64_t size_of(const Term& subject, const ScheduleContext& context);

}  // namespace weft
