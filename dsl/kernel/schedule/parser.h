#pragma once

#include <optional>

#include "dsl/kernel/schedule/syntax.h"
#include "dsl/kernel/schedule/token_stream.h"

namespace weft {

SyntaxTree parse_statements(const std::shared_ptr<const Source>& source);

Expression parse_expression(TokenStream& tokens);

/// Parses text that is one expression and nothing else.
Expression parse_lone_expression(Source source);

/// Takes `a::b::c`, and returns it without any `Halide::`.
std::string parse_qualified_name(TokenStream& tokens);

/// Refuses a function or a lambda.
[[noreturn]] void refuse_function(const Span& span);

/// The element type that C++ or Halide calls `name`, as in "uint8_t".
std::optional<DType> cpp_type(std::string_view name);

}  // namespace weft
