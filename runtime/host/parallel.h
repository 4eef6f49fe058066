#pragma once

#include <weft/device.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

namespace weft {

/// Returns `task(0)`, ..., `task(count - 1)`, of which up to `thread_count()` run at a time. Once one has thrown
/// no more are started, and the error with the lowest index is rethrown, as it would be by a serial loop.
///
/// The threads are its own. The kernels' pool must not be held by work that mostly waits for another process or a file.
template <class Task>
auto map_in_parallel(std::size_t count, const Task& task) {
  using Result = decltype(task(count));
  std::vector<std::optional<Result>> results(count);
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) {
      try {
        results[i].emplace(task(i));
      } catch (...) {
        errors[i] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min<std::size_t>(thread_count(), count)) others.emplace_back(work);
    work();
  }
  std::vector<Result> ordered;
  for (std::size_t i = 0; i < count; ++i) {
    if (errors[i]) std::rethrow_exception(errors[i]);
    ordered.push_back(std::move(*results[i]));
  }
  return ordered;
}

}  // namespace weft
