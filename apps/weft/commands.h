#pragma once

#include <string>
#include <vector>

namespace weft::cli {

/// The command line, as it was typed.
struct Options {
  std::string pipeline;
  std::vector<std::string> schedules;
  std::string target = "cpu";
  std::string arch;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string size;
  std::string type;
  std::vector<std::string> defines;
  int threads = 0;
  bool json = false;
};

/// The exit status when a check has found a difference. The others are those of Error::Kind.
inline constexpr int found_difference = 1;

int list(const Options& options);
int run(const Options& options);
int compare(const Options& options);

}  // namespace weft::cli
