#pragma once

#include <weft/error.h>
#include <weft/suggest.h>

#include <string>
#include <vector>

namespace weft {

/// Formats the location, `severity`, the message, the source line with a caret, and the hint if there is one.
std::string render_diagnostic(const Span& span, const std::string& severity, const std::string& message,
                              const std::string& hint);

/// Throws the Error for a mistake in a schedule. The message gives the cause, and the hint the remedy.
[[noreturn]] void refuse(const Span& span, const std::string& message, const std::string& hint,
                         Error::Code code = Error::bad_schedule);

}  // namespace weft
