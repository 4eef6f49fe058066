#include "runtime/cache/cache.h"

#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "runtime/cache/cache_store.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"
#include "runtime/support/temporaries.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using Build = std::function<void(const fs::path&)>;

constexpr const char* checksums_name = ".checksums";

fs::path path_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string to_hex(const XXH128_hash_t& hash) { return fmt::format("{:016x}{:016x}", hash.high64, hash.low64); }

/// A file's `content_hash`. It reads in pieces, since fresh memory for a large file costs far more than the hash.
std::string file_hash(const fs::path& path) {
  InputFile file(path);
  std::vector<char> piece(std::size_t{1} << 16);
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  while (const std::size_t size = file.read(piece.data(), piece.size()))
    XXH3_128bits_update(&state, piece.data(), size);
  return to_hex(XXH3_128bits_digest(&state));
}

/// Returns the text of an entry's .checksums file: the key's hash, then the hash and name of every file.
std::string list_checksums(const fs::path& folder, const std::string& key_hash) {
  std::vector<std::string> lines;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder)) {
    const fs::path name = file.path().lexically_relative(folder);
    if (!file.is_regular_file() || name == checksums_name) continue;
    lines.push_back(fmt::format("{}  {}\n", file_hash(file.path()), name.string()));
  }
  std::ranges::sort(lines);
  return fmt::format("{}\n{}", key_hash, fmt::join(lines, ""));
}

bool is_intact(const fs::path& folder, const std::string& key_hash) {
  try {
    const std::string actual = list_checksums(folder, key_hash);
    return read_file(folder / checksums_name, actual.size()) == actual;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::optional<CacheEntry> open_entry(const fs::path& cache, const std::string& key_hash, bool was_cached) {
  const fs::path path = entry_path(cache, key_hash);
  const std::shared_ptr<Descriptor> held = lock_shared(path);
  if (!held || !is_intact(path, key_hash)) return std::nullopt;
  futimens(held->get(), nullptr);  // Marks it as recently used, where that is allowed.
  return CacheEntry(path, was_cached, held);
}

/// A locked temporary folder in the cache. The destructor removes it, unless it has been renamed into place.
struct StagingFolder {
  fs::path path;
  std::shared_ptr<Descriptor> held;

  explicit StagingFolder(const fs::path& cache) : path(temporary_path(cache)) {
    std::error_code ignored;
    const auto cleanup_lock = defer_cleanup();
    track_temporary(path);
    fs::create_directories(path, ignored);
    held = lock_shared(path);
    share_with_writers(path);  // Shared now, so that other users can evict it if this process is killed.
  }
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder() {
    std::error_code ignored;
    const auto cleanup_lock = defer_cleanup();
    fs::remove_all(path, ignored);
    untrack_temporary(path);
  }
};

bool try_write(const fs::path& path, const std::function<std::string()>& content) {
  try {
    write_file(path, content());
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

/// Whether a full disk may explain a failed build. A failed tool often deletes what it wrote, hence the margin.
bool is_short_of_space(const fs::path& folder) {
  constexpr std::uintmax_t margin = std::uintmax_t{64} << 20;
  std::error_code ignored;
  if (fs::space(folder, ignored).available < margin) return true;
  return !try_write(folder / ".probe", [] { return std::string(1 << 16, 'x'); });  // Quotas show only on writing.
}

/// Builds an entry and renames it into place. Returns nothing if the cache is read-only or full.
std::optional<CacheEntry> build_in_cache(const fs::path& cache, const std::string& key_hash, const Build& build) {
  const std::uint64_t limit = cache_limit();
  const auto staging = std::make_shared<StagingFolder>(cache);
  const fs::path& built = staging->path;
  if (!staging->held) return std::nullopt;
  try {
    build(built);
  } catch (const std::exception&) {
    if (is_short_of_space(built)) return std::nullopt;
    throw;
  }
  if (!try_write(built / checksums_name, [&] { return list_checksums(built, key_hash); })) return std::nullopt;

  share_with_writers(built);
  const fs::path path = entry_path(cache, key_hash);
  std::error_code error;
  fs::rename(built, path, error);
  if (error) {
    // The path is taken, either by the same entry from a faster process or by a damaged entry.
    if (std::optional<CacheEntry> entry = open_entry(cache, key_hash, false)) return entry;
    if (try_evict(path)) fs::rename(built, path, error);
    if (error) return CacheEntry(built, false, staging);
  }
  account_for(path, limit);
  return CacheEntry(path, false, staging->held);
}

}  // namespace

fs::path cache_folder() {
  if (const fs::path own = path_from_environment("WEFT_CACHE_DIR"); !own.empty()) return fs::absolute(own);
  // The XDG specification says to ignore a relative path.
  if (const fs::path xdg = path_from_environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "weft";
  const fs::path home = path_from_environment("HOME");
  return home.is_absolute() ? home / ".cache" / "weft" : fs::path();
}

std::string content_hash(std::string_view bytes) { return to_hex(XXH3_128bits(bytes.data(), bytes.size())); }

std::optional<CacheEntry> find_cached(const std::string& key_text) {
  const fs::path cache = cache_folder();
  if (cache.empty()) return std::nullopt;
  return open_entry(cache, content_hash(key_text), true);
}

CacheEntry cached_folder(const std::string& key_text, const Build& build) {
  if (std::optional<CacheEntry> entry = find_cached(key_text)) return *entry;
  if (const fs::path cache = cache_folder(); !cache.empty()) {
    if (std::optional<CacheEntry> entry = build_in_cache(cache, content_hash(key_text), build)) return *entry;
  }
  const auto folder = std::make_shared<TempDir>();
  build(folder->path());
  return {folder->path(), false, folder};
}

}  // namespace weft
