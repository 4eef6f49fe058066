#pragma once

#include <functional>
#include <string>

namespace weft::test {

/// Runs `work` in a forked copy of the test, for work that changes its process for good or may crash it. Returns what
/// it returns, the text of its Error, or the name of the signal that ended it. No other thread may be busy.
std::string in_child_process(const std::function<std::string()>& work);

}  // namespace weft::test
