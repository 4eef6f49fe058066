#pragma once

#include <weft/cxx_options.h>

#include "dsl/kernel/compile/header_watch.h"
#include "runtime/cache/cache.h"

namespace weft {

/// The loaded libHalide, which has its plugins beside it.
std::filesystem::path halide_library();

/// WEFT_CXX, or else c++.
std::string cxx_compiler();

/// Builds a user's C++ against Halide. Each file is compiled and cached on its own. A C++ error throws an Error with
/// the compiler's message.
class CxxBuild {
 public:
  /// Refuses a file or a folder that does not exist.
  CxxBuild(const std::string& file, const std::vector<std::string>& includes, const CxxOptions& options);

  /// An entry with generator.so. It is not optimised, since a generator only builds a graph.
  CacheEntry generators() const;
  /// An entry with externs.a, for kernels to link. It is optimised, and registers no generator.
  CacheEntry externs() const;
  /// The compiler's arguments that link the user's libraries.
  const std::vector<std::string>& libraries() const { return libraries_; }

 private:
  /// `own_headers` is the folder with the stand-in for Halide.h. It is empty for the build of generators.
  CacheEntry combine(const std::filesystem::path& own_headers) const;
  CacheEntry compile(const std::filesystem::path& source, const std::filesystem::path& own_headers) const;

  Paths sources_, includes_;
  Paths linked_;  ///< The static libraries and objects that `libraries_` may name.
  std::vector<std::string> flags_, libraries_;
};

}  // namespace weft
