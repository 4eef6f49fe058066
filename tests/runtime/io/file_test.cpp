#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;
namespace fs = std::filesystem;

namespace {

/// Makes writes fail beyond a size, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace

TEST_CASE("files and pipes are read up to a limit") {
  const TempDir folder;
  const std::string bytes = bytes_of(Tensor::random(DType::u8, {200'000}, 1));
  write_file(folder.path() / "a", bytes);
  CHECK(read_file(folder.path() / "a", 200'000) == bytes);
  CHECK(read_file(FilledPipe("abc").path(), 3) == "abc");
  CHECK_ERROR(read_file(folder.path() / "a", 10), "a: the file is too large: it has 200000 bytes, and the limit is 10");
  CHECK_ERROR(read_file(FilledPipe("abc").path(), 2), "the file is too large: the limit is 2 bytes");
  CHECK_ERROR(read_file(folder.path() / "b", 10), "b: cannot read: No such file or directory");
  CHECK_ERROR(read_file(folder.path(), 10), "it is a folder");
}

TEST_CASE("writing follows links and keeps permissions") {
  const TempDir folder;
  const fs::path link = folder.path() / "link", target = folder.path() / "target";
  fs::create_symlink("target", link);
  write_file(link, "first");
  fs::permissions(target, fs::perms::owner_all);
  write_file(link, "second");
  CHECK(fs::is_symlink(link));
  CHECK(read_file(target, 10) == "second");
  CHECK(fs::status(target).permissions() == fs::perms::owner_all);

  fs::create_symlink("loop", folder.path() / "loop");
  CHECK_ERROR(write_file(folder.path() / "loop", ""), "Too many levels of symbolic links");
  CHECK_ERROR(write_file(folder.path(), ""), "it is a folder");
}

TEST_CASE("a pipe is written to, not replaced") {
  const TempDir folder;
  const fs::path path = folder.path() / "fifo";
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  write_file(path, "abc");
  std::string bytes(3, ' ');
  CHECK(read(reader, bytes.data(), bytes.size()) == 3);
  close(reader);
  CHECK(bytes == "abc");
  CHECK(fs::is_fifo(path));
}

TEST_CASE("running out of space leaves the old file") {
  const TempDir folder;
  const fs::path path = folder.path() / "a.png";
  write_file(path, "old");
  // The small image fails only when its buffer is flushed, and the large one inside libpng.
  for (const std::int64_t side : {20, 500}) {
    const auto write_without_space = [&] {
      const FileSizeLimit limit(100);
      write_tensor(path, Tensor::random(DType::u8, {side, side}, 1));
    };
    CHECK_ERROR(write_without_space(), "a.png: cannot write: File too large");
    CHECK(read_file(path, 10) == "old");
    CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
  }
}

TEST_CASE("a temporary folder goes with its contents") {
  const TempDir parent;
  {
    const TempDir folder(parent.path());
    write_file(folder.path() / "a", "abc");
    CHECK(folder.path().parent_path() == parent.path());
  }
  CHECK(fs::is_empty(parent.path()));
  CHECK_ERROR(TempDir(parent.path() / "none"), "none: cannot create a temporary folder");
}
