#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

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

/// Every failure that Weft reports. `what()` is the whole text, ready to print.
class Error : public std::runtime_error {
 public:
  /// The values are the exit statuses of the `weft` command.
  enum class Kind { bad_input = 2, no_gpu = 3, internal = 70 };

  explicit Error(const std::string& message, Kind kind = Kind::bad_input) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace weft
