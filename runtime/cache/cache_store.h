#pragma once

#include <weft/cache.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "runtime/support/descriptor.h"

/// The cache's folder on disk, which any number of processes share. Entries are added and removed by atomic renames,
/// and a process holds a shared flock on each entry that it uses. Only names made by this file are ever deleted.
namespace weft {

std::filesystem::path entry_path(const std::filesystem::path& cache, const std::string& hash);

/// Returns a fresh random path, for an entry that is being built or removed.
std::filesystem::path temporary_path(const std::filesystem::path& cache);

/// Takes a shared lock, which prevents eviction while the result lives. Returns null if the folder is missing or is
/// being evicted.
std::shared_ptr<Descriptor> lock_shared(const std::filesystem::path& folder);

/// Opens a folder's permissions to the users who can write to the cache, so that they can evict it despite the umask.
void share_with_writers(const std::filesystem::path& folder);

/// Removes an entry or a temporary folder, unless it is locked or this user lacks permission. Returns whether it did.
bool try_evict(const std::filesystem::path& path);

/// WEFT_CACHE_MAX_MB, in bytes.
std::uint64_t cache_limit();

/// Adds a new entry to the cache's running total of bytes. If the total passes the limit, or has not been recounted for
/// a day, this evicts abandoned temporary folders and the least recently used entries.
void account_for(const std::filesystem::path& entry, std::uint64_t limit);

/// A missing folder is an empty cache, and one that cannot be read is an Error.
CacheContents list_entries(const std::filesystem::path& cache);

/// Removes every entry and temporary folder that is not locked, and returns the entries that it removed.
CacheContents discard_entries(const std::filesystem::path& cache);

}  // namespace weft
