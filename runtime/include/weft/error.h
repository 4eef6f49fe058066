#pragma once

#include <stdexcept>
#include <string>

namespace weft {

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
