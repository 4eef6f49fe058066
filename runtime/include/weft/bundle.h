#pragma once

#include <weft/kernel.h>

#include <filesystem>
#include <string>

namespace weft {

/// A folder that `weft compile` or `write_bundle` wrote, loaded into this process.
struct Bundle {
  std::string name;       ///< Of its C functions and its files.
  std::string target;     ///< Halide's string for the one of its targets that this machine runs.
  bool is_graph = false;  ///< Otherwise it holds one pipeline.
  Kernel kernel;          ///< Calls the bundle's DLPack entry. It keeps the library loaded.
};

/// Loads a bundle of this or any earlier release, with no need of the compiler. That runs the library's code, so trust
/// a bundle as you would a program.
Bundle load_bundle(const std::filesystem::path& folder);

}  // namespace weft
