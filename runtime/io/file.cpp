#include "runtime/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <random>
#include <system_error>

#include "runtime/io/file_uses.h"
#include "runtime/support/fail.h"
#include "runtime/support/temporaries.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t read_step = std::size_t{64} << 10;
constexpr int max_links = 40;

[[noreturn]] void fail_to(std::string_view action, const fs::path& path, int error = errno) {
  fail(action == "read" ? Error::bad_file : Error::cannot_write, "{}: cannot {}: {}", path.string(), action,
       std::generic_category().message(error));
}

std::optional<struct stat> status_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

/// The descriptor of standard output or error, if it is this file. /dev/stdout leads to a regular file when the shell
/// redirects it, and replacing that file would lose what the process prints.
std::optional<int> standard_stream_for(const struct stat& file) {
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream{};
    if (fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino) {
      return descriptor;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t limit) {
  InputFile file(path);
  if (file.size() > limit) {
    fail(Error::bad_file, "{}: the file is too large: it has {} bytes, and the limit is {}", path.string(),
         *file.size(), limit);
  }
  std::string bytes = file.read(limit);
  if (!file.peek(1).empty())
    fail(Error::bad_file, "{}: the file is too large: the limit is {} bytes", path.string(), limit);
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void check_writable(const fs::path& path) {
  if (path.empty()) fail(Error::cannot_write, "cannot write to an empty path");
  if (const auto existing = status_of(path)) {
    if (S_ISDIR(existing->st_mode)) fail(Error::cannot_write, "{}: cannot write: it is a folder", path.string());
    check_is_no_input(path);
    if (standard_stream_for(*existing)) return;
    if (access(path.c_str(), W_OK) != 0) fail_to("write", path);
    if (!S_ISREG(existing->st_mode)) return;
  } else if (errno != ENOENT) {
    fail_to("write", path);
  }
  const fs::path folder = resolve_links(path).parent_path();
  if (access(folder.c_str(), W_OK | X_OK) == 0) return;
  if (errno == ENOENT)
    fail(Error::cannot_write, "{}: cannot write: the folder {} does not exist", path.string(), folder.string());
  fail_to("write", path);
}

fs::path resolve_links(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  // weakly_canonical does not follow a final symbolic link whose target is missing.
  for (int links = 0; links < max_links && fs::is_symlink(target, error); ++links) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  target = fs::weakly_canonical(target, error);
  if (error) fail_to("follow the path", path, error.value());
  return target;
}

InputFile::InputFile(fs::path path) : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rbe")) {
  struct stat status{};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) fail_to("read", path_);
  if (S_ISDIR(status.st_mode)) fail(Error::bad_file, "{}: cannot read: it is a folder", path_.string());
  if (S_ISREG(status.st_mode)) size_ = status.st_size;
  note_input(path_);
}

std::size_t InputFile::read(void* to, std::size_t count) {
  auto* bytes = static_cast<char*>(to);
  std::size_t done = peeked_.copy(bytes, count);
  peeked_.erase(0, done);
  if (done < count) {
    done += std::fread(bytes + done, 1, count - done, file_.get());
    if (std::ferror(file_.get())) fail_to("read", path_);
  }
  position_ += done;
  return done;
}

std::string InputFile::read(std::size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    const std::size_t done = bytes.size();
    const std::size_t step = std::min(read_step, count - done);
    bytes.resize(done + step);
    bytes.resize(done + read(bytes.data() + done, step));
    if (bytes.size() < done + step) break;
  }
  return bytes;
}

std::string InputFile::peek(std::size_t count) {
  std::string bytes = read(count);
  peeked_.insert(0, bytes);
  position_ -= bytes.size();
  return bytes;
}

void InputFile::skip(std::uint64_t count) {
  if (size_) return seek(position_ < *size_ ? position_ + std::min(count, *size_ - position_) : position_);
  while (const std::size_t done = read(std::min<std::uint64_t>(count, read_step)).size()) count -= done;
}

void InputFile::seek(std::uint64_t position) {
  if (fseeko(file_.get(), static_cast<off_t>(position), SEEK_SET) != 0) fail_to("read", path_);
  position_ = position;
  peeked_.clear();
}

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  check_writable(path_);
  const auto existing = status_of(path_);
  if (const auto stream = existing ? standard_stream_for(*existing) : std::nullopt) {
    file_.reset(fdopen(fcntl(*stream, F_DUPFD_CLOEXEC, 0), "wb"));
  } else if (existing && !S_ISREG(existing->st_mode)) {
    file_.reset(std::fopen(path_.c_str(), "wbe"));
  } else {
    target_ = resolve_links(path_);
    std::random_device entropy;
    temporary_ = target_.parent_path() / fmt::format(".weft-{:08x}{:08x}.tmp", entropy(), entropy());
    const auto cleanup_lock = defer_cleanup();
    track_temporary(temporary_);
    file_.reset(std::fopen(temporary_.c_str(), "wbxe"));
    // Some file systems have no permissions to keep, so this may fail.
    if (file_ && existing) fchmod(fileno(file_.get()), existing->st_mode & ACCESSPERMS);
  }
  if (!file_) fail_to("write", path_);
}

OutputFile::~OutputFile() {
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  untrack_temporary(temporary_);
}

void OutputFile::write(std::string_view bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    fail_to("write", path_);
  }
}

void OutputFile::close() {
  if (file_ && std::fclose(file_.release()) != 0) fail_to("write", path_);
}

void OutputFile::commit() {
  close();
  if (temporary_.empty()) return;
  const auto cleanup_lock = defer_cleanup();
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to("write", path_);
  untrack_temporary(temporary_);
  temporary_.clear();
}

TempDir::TempDir(const fs::path& parent) {
  std::error_code error;
  const fs::path folder = parent.empty() ? fs::temp_directory_path(error) : parent;
  if (error) fail(Error::cannot_write, "cannot use the temporary folder, which TMPDIR sets: {}", error.message());
  std::string name = fs::absolute(folder / "weft-XXXXXX");  // The program may change its working folder.
  const auto cleanup_lock = defer_cleanup();
  if (!mkdtemp(name.data())) fail_to("create a temporary folder", folder);
  path_ = name;
  track_temporary(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  const auto cleanup_lock = defer_cleanup();
  fs::remove_all(path_, ignored);
  untrack_temporary(path_);
}

}  // namespace weft
