#pragma once

#include <weft/device.h>
#include <weft/error.h>

#include <array>
#include <functional>
#include <optional>
#include <string>

namespace weft {

/// Halide's user context for one call of a kernel. The host's own ahead-of-time pipelines share our Halide runtime and
/// pass arbitrary pointers as contexts, so we recognise ours by looking them up in a list of the calls in progress.
class CallContext {
 public:
  explicit CallContext(Stream stream);
  CallContext(const CallContext&) = delete;
  CallContext& operator=(const CallContext&) = delete;
  ~CallContext();

  /// The first error that any thread reported for this call.
  std::string message() const;

  /// The same error with all its fields, if one of Weft's own functions threw it.
  std::optional<Error> error() const;

  /// The stream of the call with this user context, or the default stream if the context is not ours.
  static Stream stream_of(const void* user_context);

  /// Keeps an error for the call with this user context. Returns false if the context is not ours.
  static bool report(const void* user_context, const char* message);

  /// Runs `action` for generated code, through which no exception may pass. If it throws, this reports the error as
  /// Halide's and returns `failure`. Otherwise it returns 0.
  template <class Action>
  static int guard(void* user_context, int failure, const Action& action) noexcept {
    try {
      action();
      return 0;
    } catch (const std::exception& error) {
      report_exception(user_context, error);
      return failure;
    }
  }

  /// Runs `action` if no call is in progress, and blocks new calls meanwhile. Returns whether it ran.
  static bool run_if_idle(const std::function<void()>& action);

 private:
  static CallContext* find(const void* user_context);
  static void report_exception(void* user_context, const std::exception& exception);

  Stream stream_;
  CallContext* next_;
  std::array<char, 2048> message_;  ///< A fixed buffer, since the error may be that memory has run out.
  std::optional<Error> error_;
};

}  // namespace weft
