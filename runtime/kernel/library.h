#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace weft {

/// A shared library, loaded from a private copy in memory. It resolves Halide's runtime and libm against our symbols.
/// Two loads of one path share nothing, and the file may be changed or deleted after loading.
class Library {
 public:
  explicit Library(const std::filesystem::path& path);

  bool has_symbol(const std::string& name) const;
  /// Throws an Error if there is no such symbol.
  void* symbol(const std::string& name) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<void> handle_;
};

}  // namespace weft
