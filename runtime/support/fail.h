#pragma once

#include <fmt/format.h>
#include <weft/error.h>

#include <utility>

namespace weft {

/// Reports the user's mistake.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a fault of Weft's own.
template <class... Args>
[[noreturn]] void fail_internal(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), Error::Kind::internal);
}

}  // namespace weft
