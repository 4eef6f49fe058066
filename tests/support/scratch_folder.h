#pragma once

#include <filesystem>

#include "runtime/io/file.h"

namespace weft::test {

/// A temporary folder, for the tests that include none of Weft's private headers themselves.
struct ScratchFolder : TempDir {
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path() / name; }
};

}  // namespace weft::test
