#pragma once

#include <weft/cache.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "runtime/support/descriptor.h"

/// The cache's folder, shared by any number of processes. Entries appear and vanish by renaming, and a process holds a
/// shared lock on each that it uses. Only names of the forms made here are ever deleted.
namespace weft {

std::filesystem::path entry_path(const std::filesystem::path& cache, const std::string& hash);

/// A new name, for an entry that is being built or removed.
std::filesystem::path temporary_path(const std::filesystem::path& cache);

/// Keeps a folder from being discarded while the result lives. Null if it is missing or being discarded.
std::shared_ptr<Descriptor> hold(const std::filesystem::path& folder);

/// Lets the users who may replace the cache's entries also evict this one, whatever the umask was.
void share(const std::filesystem::path& folder);

/// Removes an entry or a temporary, unless someone holds it or this user may not. Returns whether it did.
bool discard(const std::filesystem::path& path);

/// WEFT_CACHE_MAX_MB, in bytes.
std::uint64_t cache_limit();

/// Counts a new entry in the cache's running total. If that passes the limit, or has not been checked for a day,
/// drops abandoned temporaries and the least recently used entries.
void account_for(const std::filesystem::path& entry, std::uint64_t limit);

/// A missing folder is an empty cache, and one that cannot be read is an Error.
CacheContents list_entries(const std::filesystem::path& cache);

/// Removes every entry and temporary that no process holds, and returns the entries that it removed.
CacheContents discard_entries(const std::filesystem::path& cache);

}  // namespace weft
