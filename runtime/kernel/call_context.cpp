#include "runtime/kernel/call_context.h"

#include <HalideRuntime.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <string_view>

namespace weft {
namespace {

std::mutex calls_mutex;
CallContext* first_call = nullptr;

std::string_view trim_end(std::string_view text) { return text.substr(0, text.find_last_not_of(" \n") + 1); }

void print_error(void* /*user_context*/, const char* message) {
  std::fprintf(stderr, "Error: %.*s\n", static_cast<int>(trim_end(message).size()), message);
}

std::atomic<halide_error_handler_t> foreign_error_handler = print_error;

}  // namespace

CallContext::CallContext(Stream stream) : stream_(stream) {
  message_[0] = '\0';
  const std::lock_guard lock(calls_mutex);
  next_ = first_call;
  first_call = this;
}

CallContext::~CallContext() {
  const std::lock_guard lock(calls_mutex);
  CallContext** link = &first_call;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

std::string CallContext::message() const {
  const std::lock_guard lock(calls_mutex);  // A worker may have written it.
  return std::string(trim_end(message_.data()));
}

std::optional<Error> CallContext::error() const {
  const std::lock_guard lock(calls_mutex);
  return error_;
}

void CallContext::report_exception(void* user_context, const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) {
    const std::lock_guard lock(calls_mutex);
    if (CallContext* call = find(user_context); call != nullptr && call->message_[0] == '\0') call->error_ = *error;
  }
  halide_error(user_context, exception.what());
}

CallContext* CallContext::find(const void* user_context) {
  CallContext* call = first_call;
  while (call != nullptr && call != user_context) call = call->next_;
  return call;
}

Stream CallContext::stream_of(const void* user_context) {
  const std::lock_guard lock(calls_mutex);
  const CallContext* call = find(user_context);
  return call != nullptr ? call->stream_ : nullptr;
}

bool CallContext::report(const void* user_context, const char* message) {
  const std::lock_guard lock(calls_mutex);
  CallContext* call = find(user_context);
  if (call == nullptr) return false;
  if (call->message_[0] == '\0') std::snprintf(call->message_.data(), call->message_.size(), "%s", message);
  return true;
}

bool CallContext::run_if_idle(const std::function<void()>& action) {
  const std::lock_guard lock(calls_mutex);
  if (first_call != nullptr) return false;
  action();
  return true;
}

}  // namespace weft

// These replace Halide's weak definitions, which abort. A program's own handler sees only its own pipelines' errors.

void halide_error(void* user_context, const char* message) {
  if (!weft::CallContext::report(user_context, message)) weft::foreign_error_handler.load()(user_context, message);
}

halide_error_handler_t halide_set_error_handler(halide_error_handler_t handler) {
  return weft::foreign_error_handler.exchange(handler);
}
