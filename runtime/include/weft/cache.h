#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

/// The cache of compiled kernels on disk, which any number of processes share. A Dispatcher's cache is in memory.
namespace weft {

struct CacheContents {
  std::vector<std::string> keys;  ///< The entries' hashes, sorted.
  std::uint64_t bytes = 0;
};

struct DiskCacheStats {
  std::filesystem::path folder;
  CacheContents contents;
  std::uint64_t limit_bytes = 0;  ///< Past this, the least recently used entries go.
};

struct ClearedDiskCache {
  std::filesystem::path folder;
  CacheContents removed;
  CacheContents kept;  ///< Those that some process is using.
};

DiskCacheStats disk_cache_stats();

/// Removes every entry that no process is using. Files in the folder that are not Weft's stay.
ClearedDiskCache clear_disk_cache();

std::string to_json(const DiskCacheStats& stats);
std::string to_json(const ClearedDiskCache& cleared);

}  // namespace weft
