#include <unistd.h>
#include <weft/cache.h>

#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>

#include "runtime/cache/cache.h"
#include "runtime/cache/cache_store.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using Json = nlohmann::ordered_json;

std::filesystem::path known_folder() {
  std::filesystem::path folder = cache_folder();
  if (folder.empty())
    throw Error(Error::bad_argument, "there is no cache, since HOME is not set", "name a folder in WEFT_CACHE_DIR");
  return folder;
}

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace

DiskCacheStats disk_cache_stats() {
  const std::filesystem::path folder = known_folder();
  return {folder, list_entries(folder), cache_limit()};
}

ClearedDiskCache clear_disk_cache() {
  const std::filesystem::path folder = known_folder();
  if (!list_entries(folder).keys.empty() && access(folder.c_str(), W_OK) != 0) {
    fail(Error::cannot_write, "cannot clear {}: {}", folder.string(), std::strerror(errno));
  }
  return {folder, discard_entries(folder), list_entries(folder)};
}

std::string to_json(const DiskCacheStats& stats) {
  return dump({{"folder", stats.folder.string()},
               {"entries", stats.contents.keys.size()},
               {"bytes", stats.contents.bytes},
               {"limit_bytes", stats.limit_bytes},
               {"keys", stats.contents.keys}});
}

std::string to_json(const ClearedDiskCache& cleared) {
  return dump({{"folder", cleared.folder.string()},
               {"removed", cleared.removed.keys.size()},
               {"removed_bytes", cleared.removed.bytes},
               {"entries", cleared.kept.keys.size()}});
}

}  // namespace weft
