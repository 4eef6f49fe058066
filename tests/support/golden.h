#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "runtime/io/file.h"

namespace weft::test {

/// Compares `text` with a file in the repository, after rewriting the file if WEFT_UPDATE_GOLDEN is 1.
inline void check_golden(const std::string& relative_path, const std::string& text) {
  const std::filesystem::path path = std::filesystem::path(WEFT_SOURCE_DIR) / relative_path;
  const char* update = std::getenv("WEFT_UPDATE_GOLDEN");
  if (update && std::string(update) == "1") write_file(path, text);
  const bool is_current = read_file(path, 1 << 20) == text;
  CHECK_MESSAGE(is_current, relative_path, " is stale: run with WEFT_UPDATE_GOLDEN=1 and read the difference");
}

}  // namespace weft::test
