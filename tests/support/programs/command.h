#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/io/file.h"

namespace weft::test {

struct Outcome {
  int status = 0;  ///< Negative for a signal.
  std::string out;
  std::string err;
  double seconds = 0;  ///< Of processor time.
  std::int64_t peak_bytes = 0;
};

/// An empty folder in which to run the built programs.
class Workspace {
 public:
  /// Runs a program from the folder of programs, with no shell.
  Outcome run(const std::string& program, std::vector<std::string> arguments) const;
  Outcome weft(const std::vector<std::string>& arguments) const { return run("weft", arguments); }

  /// Runs `weft`, which must succeed, and returns its standard output.
  std::string succeeds(const std::vector<std::string>& arguments) const;
  /// Runs `weft`, which must exit with `status`, print nothing but an error, and leave no new file. Returns the error.
  std::string fails(const std::vector<std::string>& arguments, int status = 2) const;

  std::filesystem::path operator/(const std::string& name) const { return folder_.path() / name; }
  /// Writes a file of seeded random values, and returns them.
  Tensor write_random(const std::string& name, DType type, const Shape& shape) const;

 private:
  TempDir folder_;
};

}  // namespace weft::test
