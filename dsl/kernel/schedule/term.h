#pragma once

#include <weft/schedule.h>

#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// The name that `Var::outermost()` evaluates to.
inline constexpr std::string_view outermost_name = "__outermost";

Term name_term(std::string name);
Term integer_term(std::int64_t value);
Term real_term(double value);
Term boolean_term(bool value);
Term string_term(std::string text);
Term list_term(std::vector<Term> items);
Term call_term(std::string text, std::vector<Term> operands);
/// The first operand is what the method is called on.
Term method_term(std::string text, std::vector<Term> operands);

Term with_span(Term term, Span span);

/// The name under any methods: `f` for `f.output_buffer().dim(0)`.
const Term& root_of(const Term& term);

bool is_method(const Term& term, std::string_view text);
/// A name that may be a Func's, a Var's or an argument's: not an enumerator, nor the pipeline's empty name.
bool is_plain_name(const Term& term);
/// `f` or `f.update(i)`.
bool is_stage(const Term& term);
/// `input` or `f.output_buffer()`.
bool is_buffer(const Term& term);
bool is_loop_level(const Term& term);
/// An integer, a real or a boolean.
bool is_constant(const Term& term);
/// A number or a condition whose value depends on the pipeline's arguments.
bool is_symbolic(const Term& term);

/// The term as text, cut short for a message.
std::string excerpt(const Term& term);

}  // namespace weft
