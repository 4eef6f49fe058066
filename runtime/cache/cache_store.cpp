#include "runtime/cache/cache_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/number.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string_view>
#include <vector>

#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_suffix = ".weft";
constexpr std::string_view temporary_suffix = ".weft-tmp";
constexpr std::size_t hash_digits = 32;
constexpr std::time_t seconds_between_sweeps = 24 * 60 * 60;
/// A builder locks its temporary folder, so this timeout matters only on file systems that have no locks.
constexpr std::time_t seconds_until_abandoned = 60 * 60;

/// The contents of ledger.weft, a running total that saves scanning the whole cache on every write.
struct Ledger {
  std::uint64_t bytes = 0;
  std::time_t swept_at = 0;
};

bool has_form(std::string_view name, std::string_view suffix) {
  return name.find_first_not_of("0123456789abcdef") == hash_digits && name.substr(hash_digits) == suffix;
}

/// Opens and flocks a path without blocking. On a file system that has no locks, it only opens the path.
std::shared_ptr<Descriptor> lock(const fs::path& path, int access, int kind) {
  auto file = std::make_shared<Descriptor>(open(path.c_str(), access | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666));
  if (!*file || (flock(file->get(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK)) return nullptr;
  // Another process may have renamed the file between the open and the flock.
  struct stat opened{};
  struct stat named{};
  if (fstat(file->get(), &opened) != 0 || lstat(path.c_str(), &named) != 0) return nullptr;
  return opened.st_ino == named.st_ino ? file : nullptr;
}

/// Adds write permission to a file or folder for the group and for others, where they can already read it and can write
/// to the cache. For the group's sake it also changes the file's group to the cache's.
void grant_write_access(const Descriptor& file, const struct stat& cache) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return;
  mode_t writers = cache.st_mode & (S_IWGRP | S_IWOTH) & status.st_mode >> 1;
  if ((writers & S_IWGRP) != 0 && fchown(file.get(), -1, cache.st_gid) != 0 && (writers & S_IWOTH) == 0) writers = 0;
  if ((writers & ~status.st_mode) != 0) fchmod(file.get(), status.st_mode | writers);
}

std::uint64_t bytes_on_disk(const fs::path& folder) {
  constexpr std::uint64_t block = 4096;
  std::uint64_t bytes = block;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; !error && file != end; file.increment(error)) {
    struct stat status{};
    if (lstat(file->path().c_str(), &status) == 0) bytes += (status.st_size + block - 1) / block * block;
  }
  return bytes;
}

/// Evicts abandoned temporary folders, and then the least recently used entries. Returns the bytes that remain.
std::uint64_t sweep(const fs::path& cache, std::uint64_t limit) {
  struct Found {
    std::pair<std::time_t, long> used_at;
    std::uint64_t bytes;
    fs::path path;
  };
  std::vector<Found> entries;
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(cache, error), end; !error && file != end; file.increment(error)) {
    const fs::path& path = file->path();
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) continue;
    if (has_form(path.filename().native(), entry_suffix)) {
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, bytes_on_disk(path), path});
      total += entries.back().bytes;
    } else if (has_form(path.filename().native(), temporary_suffix) &&
               std::time(nullptr) - status.st_mtime > seconds_until_abandoned) {
      try_evict(path);
    }
  }
  if (total <= limit) return total;
  std::ranges::sort(entries, {}, &Found::used_at);
  for (const Found& entry : entries) {
    if (total <= limit - limit / 5) break;  // Leaves room for many writes before the next sweep.
    if (try_evict(entry.path)) total -= entry.bytes;
  }
  return total;
}

std::vector<fs::path> paths_in(const fs::path& cache, std::string_view suffix) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator file(cache, error), end; !error && file != end; file.increment(error)) {
    if (has_form(file->path().filename().native(), suffix)) paths.push_back(file->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail(Error::bad_file, "cannot read the cache's folder {}: {}", cache.string(), error.message());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

fs::path entry_path(const fs::path& cache, const std::string& hash) {
  return cache / fmt::format("{}{}", hash, entry_suffix);
}

fs::path temporary_path(const fs::path& cache) {
  std::random_device random;
  return cache / fmt::format("{:08x}{:08x}{:08x}{:08x}{}", random(), random(), random(), random(), temporary_suffix);
}

std::shared_ptr<Descriptor> lock_shared(const fs::path& folder) {
  return lock(folder, O_RDONLY | O_DIRECTORY, LOCK_SH);
}

void share_with_writers(const fs::path& folder) {
  struct stat cache{};
  // In a sticky folder users may not replace each other's entries, and so must not be able to change them.
  if (stat(folder.parent_path().c_str(), &cache) != 0 || (cache.st_mode & S_ISVTX) != 0) return;
  const auto share_folder = [&](const fs::path& path) {
    grant_write_access(Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)), cache);
  };
  share_folder(folder);
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; !error && file != end; file.increment(error)) {
    share_folder(file->path());
  }
}

bool try_evict(const fs::path& path) {
  // A read-only folder could be renamed but not emptied, and would then take up space that the ledger does not count.
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) return false;
  const std::shared_ptr<Descriptor> exclusive = lock(path, O_RDONLY, LOCK_EX);
  if (!exclusive) return false;
  const fs::path doomed = temporary_path(path.parent_path());
  std::error_code error;
  fs::rename(path, doomed, error);
  if (error) return false;
  fs::remove_all(doomed, error);
  return true;
}

std::uint64_t cache_limit() {
  const char* setting = std::getenv("WEFT_CACHE_MAX_MB");
  const auto megabytes = parse_number<std::uint32_t>(setting == nullptr || *setting == '\0' ? "2048" : setting);
  if (!megabytes) fail("WEFT_CACHE_MAX_MB is '{}', but must be a whole number of megabytes, below 2^32", setting);
  return std::uint64_t{*megabytes} << 20;
}

void account_for(const fs::path& entry, std::uint64_t limit) {
  const fs::path cache = entry.parent_path();
  const fs::path path = cache / "ledger.weft";
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES) {
    sweep(cache, limit);  // The ledger is private to another user, so only a scan can tell the total.
    return;
  }
  // Linux may refuse O_CREAT on another user's file in a sticky folder, so it is given only if there is no file.
  std::error_code ignored;
  const std::shared_ptr<Descriptor> file = lock(path, O_RDWR | (fs::exists(path, ignored) ? 0 : O_CREAT), LOCK_EX);
  if (!file) return;  // Another process has locked the ledger, so the next sweep will count this entry.
  if (struct stat folder{}; stat(cache.c_str(), &folder) == 0) grant_write_access(*file, folder);
  Ledger ledger;
  if (pread(file->get(), &ledger, sizeof ledger, 0) != sizeof ledger) ledger = {};
  ledger.bytes += bytes_on_disk(entry);
  const std::time_t now = std::time(nullptr);
  if (ledger.bytes > limit || ledger.swept_at > now || ledger.swept_at < now - seconds_between_sweeps) {
    ledger = {sweep(cache, limit), now};
  }
  std::ignore = pwrite(file->get(), &ledger, sizeof ledger, 0);
}

CacheContents list_entries(const fs::path& cache) {
  CacheContents contents;
  for (const fs::path& entry : paths_in(cache, entry_suffix)) {
    contents.keys.push_back(entry.stem());
    contents.bytes += bytes_on_disk(entry);
  }
  return contents;
}

CacheContents discard_entries(const fs::path& cache) {
  // The ledger is left as it is, because a total that is too high only brings the next sweep forward.
  CacheContents removed;
  for (const fs::path& entry : paths_in(cache, entry_suffix)) {
    const std::uint64_t bytes = bytes_on_disk(entry);
    if (!try_evict(entry)) continue;
    removed.keys.push_back(entry.stem());
    removed.bytes += bytes;
  }
  for (const fs::path& temporary : paths_in(cache, temporary_suffix)) try_evict(temporary);
  return removed;
}

}  // namespace weft
