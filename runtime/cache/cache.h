#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

/// WEFT_CACHE_DIR, else weft in XDG_CACHE_HOME, else ~/.cache/weft. Empty if none of those is known.
std::filesystem::path cache_folder();

/// XXH3-128, as 32 hexadecimal digits.
std::string content_hash(std::string_view bytes);

/// A cache folder whose checksums have been verified. It cannot be evicted while any copy of this object lives.
class CacheEntry {
 public:
  CacheEntry(std::filesystem::path path, bool was_cached, std::shared_ptr<void> keeper)
      : path_(std::move(path)), was_cached_(was_cached), keeper_(std::move(keeper)) {}

  const std::filesystem::path& path() const { return path_; }
  /// Whether the files were found, rather than built by this call.
  bool was_cached() const { return was_cached_; }

 private:
  std::filesystem::path path_;
  bool was_cached_;
  std::shared_ptr<void> keeper_;
};

/// Returns the entry for a key, if the cache holds one and its checksums match.
std::optional<CacheEntry> find_cached(const std::string& key_text);

/// The entry for a key. On a miss `build` fills an empty folder, which is then renamed into place. If it throws,
/// nothing is left behind. If the cache is read-only or full, the entry owns a private temporary folder, and `build`
/// may be called a second time to fill it.
/// The cache is kept under WEFT_CACHE_MAX_MB (2048 by default) by dropping the least recently used entries.
CacheEntry cached_folder(const std::string& key_text, const std::function<void(const std::filesystem::path&)>& build);

}  // namespace weft
