#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <iterator>
#include <regex>
#include <sstream>

#include "tests/support/programs/command.h"
#include "tests/tools/export/fixtures.h"

namespace weft::test {
namespace {

struct Block {
  std::string language;
  std::string text;
};

std::vector<Block> code_blocks(const std::string& page) {
  std::vector<Block> blocks;
  bool inside = false;
  std::istringstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      inside = !inside;
      if (inside) blocks.push_back({line.substr(3)});
    } else if (inside) {
      blocks.back().text += line + "\n";
    }
  }
  return blocks;
}

/// Times and alignment differ from run to run.
std::string steady(const std::string& text) {
  return std::regex_replace(std::regex_replace(text, std::regex("[0-9.]+ (µs|ms|s)\\b"), "T"), std::regex(" +"), " ");
}

// A `cpp` block is the file that its first line names, an `sh` block is run, and a `text` block is part of what the
// command before it prints. Returns the number of commands.
int follow(const std::string& page, const Workspace& workspace) {
  std::string printed;
  int commands = 0;
  for (const auto& [language, text] : code_blocks(read_file(WEFT_SOURCE_DIR "/docs/" + page, 1 << 20))) {
    INFO(text);
    if (language == "cpp") {
      write_file(workspace / text.substr(3, text.find_first_of(":\n") - 3), text);
    } else if (language == "text") {
      CHECK_MESSAGE(has(steady(printed), steady(text)), printed);
    } else {
      std::istringstream lines(text);
      for (std::string line; std::getline(lines, line); ++commands) {
        REQUIRE(line.starts_with("weft "));
        std::istringstream words(line.substr(5));
        printed = workspace.succeeds({std::istream_iterator<std::string>(words), {}});
      }
    }
  }
  return commands;
}

TEST_CASE("the page that invents a format compiles and runs it") {
  CHECK(follow("low-precision.md", Workspace()) == 2);
}

TEST_CASE("the tutorial's commands run, and print what it says") {
  const Workspace workspace;
  std::filesystem::copy(WEFT_SOURCE_DIR "/apps/data/coffee.png", workspace / "photo.png");
  CHECK(follow("tutorial.md", workspace) >= 8);
  CHECK(read_tensor(workspace / "sharp.png").shape() == read_tensor(workspace / "photo.png").shape());
}

}  // namespace
}  // namespace weft::test
