#pragma once

// A mistaken schedule in a test also records the edit that its hint asks for, as `[[before|after]]`.

#include <regex>
#include <string>

namespace weft::test {

inline std::string with_edits(const std::string& marked, const char* side) {
  static const std::regex edit(R"(\[\[([^|]*)\|(.*?)\]\])");
  return std::regex_replace(marked, edit, side);
}

inline std::string as_mistaken(const std::string& marked) { return with_edits(marked, "$1"); }

/// The schedule with its edits made, and with any lines that the hint says to add.
inline std::string as_mended(const std::string& marked, const std::string& hint) {
  std::smatch lines;
  std::regex_search(hint, lines, std::regex("add `([^`]*)`"));
  return with_edits(marked, "$2") + (lines.empty() ? "" : "\n" + lines.str(1));
}

}  // namespace weft::test
