#pragma once

#include <weft/tune.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "runtime/io/file.h"

namespace weft::tune {

/// What a search's times hold for, such as "size" and "machine".
using Conditions = std::map<std::string, std::string>;

/// One line of JSON, with no line end.
std::string to_json(const Trial& trial);
Trial parse_trial(const std::string& line);

/// A file of JSON lines: a header, and then each trial as it ends.
class Log {
 public:
  /// Starts the file, or continues it without a torn last line. Refuses one that is no log, is in use, or was made
  /// under other conditions. With an empty path nothing is kept.
  Log(std::filesystem::path path, const Conditions& conditions);

  const std::vector<Trial>& earlier() const { return earlier_; }
  void add(const Trial& trial);

 private:
  void append(const std::string& line);

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::vector<Trial> earlier_;
};

}  // namespace weft::tune
