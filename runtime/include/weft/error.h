#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace weft {

/// The text of a schedule, with the name that messages give it.
struct Source {
  std::string name;
  std::string text;
};

/// A range of bytes in a Source.
struct Span {
  std::shared_ptr<const Source> source;
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// "file:line:column", or nothing for a span with no source.
std::string to_string(const Span& span);

/// Every failure that Weft reports. `what()` is the whole text, ready to print. The wording may change from one
/// release to the next, so a program should decide by `code()`.
class Error : public std::runtime_error {
 public:
  /// The values are the exit statuses of the `weft` command.
  enum class Kind { bad_input = 2, no_gpu = 3, internal = 70 };

  /// What went wrong. Later releases only append to this list.
  enum Code {
    bad_argument,        ///< An option, a name or a value that the caller gave.
    bad_schedule,        ///< A schedule's text, or a directive that cannot be applied.
    bad_generator,       ///< A generator that does not build, or defines what Weft cannot run.
    bad_graph,           ///< A node, an attribute or a shape of a graph.
    bad_tensor,          ///< A tensor whose type, shape, layout or values do not suit the call.
    rejected_size,       ///< A size that a directive of the schedule rules out.
    bad_file,            ///< A file that is missing, unreadable or malformed.
    cannot_write,        ///< A write that failed, or that would have destroyed data.
    newer_version,       ///< A file from a later release.
    missing_dependency,  ///< A program, a library or a driver that is absent or too old.
    time_limit,
    memory_limit,
    crash,        ///< The compiler, a generator or a kernel ended the worker process.
    no_gpu,       ///< There is no CUDA GPU, or no OpenCL device.
    internal,     ///< A bug in Weft.
    interrupted,  ///< An `Interruption` ended the work.
  };

  explicit Error(const std::string& cause, Kind kind = Kind::bad_input);
  Error(Code code, std::string cause, std::string hint = "", Span span = {});

  Code code() const { return fields_->code; }
  /// `bad_input` for every code but `no_gpu` and `internal`.
  Kind kind() const;
  /// The place at fault in a schedule. It has no source if the error has no such place.
  const Span& span() const { return fields_->span; }
  /// What is wrong, with the values involved.
  const std::string& cause() const { return fields_->cause; }
  /// What to do about it. It may be empty.
  const std::string& hint() const { return fields_->hint; }

  /// The same error with another cause.
  Error with_cause(std::string cause) const { return Error(code(), std::move(cause), hint(), span()); }
  /// The same error, with "`place`: " before its cause. A `bad_argument` takes the code `more_exact`.
  Error within(const std::string& place, Code more_exact = bad_argument) const {
    return Error(code() == bad_argument ? more_exact : code(), place + ": " + cause(), hint(), span());
  }

 private:
  struct Fields {
    Code code;
    std::string cause;
    std::string hint;
    Span span;
  };
  // Shared, so that copying an exception cannot throw.
  std::shared_ptr<const Fields> fields_;
};

/// The enumerator's name, such as "bad_schedule".
std::string to_string(Error::Code code);

}  // namespace weft
