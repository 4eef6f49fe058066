#pragma once

#include <weft/error.h>
#include <weft/schedule.h>

#include <string>

namespace weft::test {

inline Schedule evaluated(const std::string& text, const ScheduleContext& context = {}) {
  return ScheduleFile::parse(text, "s").evaluate(context);
}

inline std::string printed(const std::string& text, const ScheduleContext& context = {}) {
  return to_string(evaluated(text, context));
}

template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline std::string refusal(const std::string& text, const ScheduleContext& context = {}) {
  return error_of([&] { evaluated(text, context); });
}

inline std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

inline std::string repeat(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace weft::test
