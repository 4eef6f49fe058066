#pragma once

#include <weft/device.h>

#include <array>
#include <functional>
#include <string>

namespace weft {

/// Halide's user context for one call of a kernel. Pipelines compiled ahead of time share our Halide runtime and pass
/// contexts of their own, so ours are known only by their place in a list of the calls in progress.
class CallContext {
 public:
  explicit CallContext(Stream stream);
  CallContext(const CallContext&) = delete;
  CallContext& operator=(const CallContext&) = delete;
  ~CallContext();

  /// The first error that any thread reported for this call.
  std::string message() const;

  /// The stream of the call with this user context, or the default stream if the context is not ours.
  static Stream stream_of(const void* user_context);

  /// Keeps an error for the call with this user context. Returns false if the context is not ours.
  static bool report(const void* user_context, const char* message);

  /// Runs `action`, holding new calls back, unless a call is in progress. Returns whether it ran.
  static bool run_if_idle(const std::function<void()>& action);

 private:
  static CallContext* find(const void* user_context);

  Stream stream_;
  CallContext* next_;
  std::array<char, 2048> message_;  ///< In place, since the error may be that memory has run out.
};

}  // namespace weft
