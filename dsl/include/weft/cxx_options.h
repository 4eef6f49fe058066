#pragma once

#include <string>
#include <vector>

namespace weft {

/// What a generator's file needs beyond its headers. Each field has the meaning of the flag that its comment names.
struct CxxOptions {
  std::vector<std::string> sources;          ///< --source: other C++ or C files to build with it.
  std::vector<std::string> libraries;        ///< -l: a name, or the path of a .so, .a or .o file.
  std::vector<std::string> library_folders;  ///< -L: searched when linking, and again when loading.
  std::vector<std::string> flags;            ///< --cxxflag: each is one argument of the compiler.

  bool operator==(const CxxOptions&) const = default;
};

}  // namespace weft
