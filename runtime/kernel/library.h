#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace weft {

/// A private copy of a kernel's shared library, which finds Halide's runtime and libm among our symbols.
/// It shares nothing with another load of the same path, and the file may change or go afterwards.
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
