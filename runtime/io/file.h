#pragma once

#include <weft/files.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

/// Throws what writing would throw for a folder, a missing folder or a lack of permission. Creates nothing.
void check_writable(const std::filesystem::path& path);

/// Where writing to `path` lands: an absolute path with no symbolic links, whether or not the file exists.
std::filesystem::path resolve_links(const std::filesystem::path& path);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// A file or pipe, read from front to back.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t position() const { return position_; }
  /// The size in bytes, which a pipe does not have.
  std::optional<std::uint64_t> size() const { return size_; }

  /// Reads `count` bytes, or fewer at the end of the file, and returns how many.
  std::size_t read(void* to, std::size_t count);
  /// Reads into a string that grows as the bytes arrive, so that a false `count` allocates little.
  std::string read(std::size_t count);
  /// The next `count` bytes or fewer, which the next read returns again.
  std::string peek(std::size_t count);
  /// Passes over `count` bytes, or to the end of the file.
  void skip(std::uint64_t count);
  /// Goes to any position of a regular file.
  void seek(std::uint64_t position);

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::optional<std::uint64_t> size_;
  std::uint64_t position_ = 0;
  std::string peeked_;
};

/// A file that appears whole or not at all: the bytes go to a temporary file beside it, which `commit` renames.
/// Symbolic links are followed, and a replaced file keeps its permissions. A device, a pipe or the process's own
/// standard output is written directly.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::filesystem::path& path() const { return path_; }

  void write(std::string_view bytes);
  /// Flushes and closes the file. After this, a full disk can no longer make `commit` fail.
  void close();
  /// Closes the file if need be, and puts it in place.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  ///< Empty when there is nothing to rename.
  std::unique_ptr<std::FILE, CloseFile> file_;
};

/// A new private folder, removed with its contents on destruction.
class TempDir {
 public:
  /// Creates it in `parent`, or by default in the system's temporary folder.
  explicit TempDir(const std::filesystem::path& parent = {});
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace weft
