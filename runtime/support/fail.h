#pragma once

#include <fmt/format.h>
#include <weft/error.h>

#include <utility>

namespace weft {

/// Throws an Error with no hint. To give a hint or a span, construct the Error.
template <class... Args>
[[noreturn]] void fail(Error::Code code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a bad argument.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  fail(Error::bad_argument, format, std::forward<Args>(args)...);
}

/// Reports a fault of Weft's own.
template <class... Args>
[[noreturn]] void fail_internal(fmt::format_string<Args...> format, Args&&... args) {
  fail(Error::internal, format, std::forward<Args>(args)...);
}

}  // namespace weft
