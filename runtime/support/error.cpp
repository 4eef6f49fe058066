#include <weft/error.h>

#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

Error::Code code_of(Error::Kind kind) {
  if (kind == Error::Kind::bad_input) return Error::bad_argument;
  return kind == Error::Kind::no_gpu ? Error::no_gpu : Error::internal;
}

std::string text_of(const std::string& cause, const std::string& hint, const Span& span) {
  if (span.source) return render_diagnostic(span, "error", cause, hint);
  return hint.empty() ? cause : cause + "\nhint: " + hint;
}

}  // namespace

Error::Error(const std::string& cause, Kind kind) : Error(code_of(kind), cause) {}

Error::Error(Code code, std::string cause, std::string hint, Span span)
    : std::runtime_error(text_of(cause, hint, span)),
      fields_(std::make_shared<Fields>(Fields{code, std::move(cause), std::move(hint), std::move(span)})) {}

Error::Kind Error::kind() const {
  if (code() == no_gpu) return Kind::no_gpu;
  return code() == internal ? Kind::internal : Kind::bad_input;
}

std::string to_string(Error::Code code) {
  switch (code) {
    case Error::bad_argument: return "bad_argument";
    case Error::bad_schedule: return "bad_schedule";
    case Error::bad_generator: return "bad_generator";
    case Error::bad_graph: return "bad_graph";
    case Error::bad_tensor: return "bad_tensor";
    case Error::rejected_size: return "rejected_size";
    case Error::bad_file: return "bad_file";
    case Error::cannot_write: return "cannot_write";
    case Error::newer_version: return "newer_version";
    case Error::missing_dependency: return "missing_dependency";
    case Error::time_limit: return "time_limit";
    case Error::memory_limit: return "memory_limit";
    case Error::crash: return "crash";
    case Error::no_gpu: return "no_gpu";
    case Error::interrupted: return "interrupted";
    case Error::internal: break;
  }
  return "internal";
}

}  // namespace weft
