#include <doctest/doctest.h>

#include <sstream>

#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

std::vector<std::string> subcommands_in(const std::string& help) {
  const std::size_t heading = help.find("\nSubcommands:\n");
  if (heading == std::string::npos) return {};
  std::istringstream lines(help.substr(heading + 1, help.find("\n\n", heading) - heading));
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    if (line.find_first_not_of(' ') == 2) names.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  return names;
}

/// Checks a command's help and that of each command under it. Returns their number.
int check_help(const Workspace& workspace, const std::string& program, const std::vector<std::string>& words) {
  std::string command = program;
  for (const std::string& word : words) command += " " + word;
  std::vector<std::string> arguments = words;
  arguments.emplace_back("--help");
  const Outcome outcome = workspace.run(program, arguments);
  INFO(command, " --help\n", outcome.out, outcome.err);
  CHECK(outcome.status == 0);
  const std::size_t heading = outcome.out.find("\nExample");
  REQUIRE(heading != std::string::npos);
  const std::string reference = outcome.out.substr(0, heading), examples = outcome.out.substr(heading);
  CHECK(examples.find("\n  " + command) != std::string::npos);

  const std::vector<std::string> subcommands = subcommands_in(reference);
  std::istringstream example(examples);
  for (std::string word; subcommands.empty() && example >> word;) {
    if (word.starts_with('-')) CHECK_MESSAGE(reference.find(word) != std::string::npos, "there is no flag ", word);
  }
  int count = 1;
  for (const std::string& name : subcommands) {
    arguments.back() = name;
    count += check_help(workspace, program, arguments);
  }
  return count;
}

TEST_CASE_FIXTURE(Workspace, "every command has --help, with an example of its own") {
  CHECK(check_help(*this, "weft", {}) >= 14);
  for (const char* program : {"weft-layer", "weft-llama-layer", "weft-sharpen"}) check_help(*this, program, {});
#ifdef WEFT_HAS_LLAMA
  check_help(*this, "weft-llama", {});
#endif
}

}  // namespace
}  // namespace weft::test
