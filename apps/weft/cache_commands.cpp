#include <fmt/format.h>
#include <weft/cache.h>
#include <weft/report.h>

#include "apps/weft/commands.h"

namespace weft::cli {
namespace {

std::string describe(const CacheContents& contents) {
  return fmt::format("{} entr{}, {}", contents.keys.size(), contents.keys.size() == 1 ? "y" : "ies",
                     format_bytes(static_cast<double>(contents.bytes)));
}

}  // namespace

int show_cache(const Options& options) {
  const DiskCacheStats stats = disk_cache_stats();
  if (options.json) {
    fmt::print("{}", to_json(stats));
  } else {
    fmt::print("{}: {} of at most {}\n", stats.folder.string(), describe(stats.contents),
               format_bytes(static_cast<double>(stats.limit_bytes)));
  }
  return 0;
}

int empty_cache(const Options& options) {
  const ClearedDiskCache cleared = clear_disk_cache();
  if (options.json) {
    fmt::print("{}", to_json(cleared));
  } else {
    fmt::print("{}: removed {}{}\n", cleared.folder.string(), describe(cleared.removed),
               cleared.kept.keys.empty() ? "" : fmt::format("; kept {}, in use", describe(cleared.kept)));
  }
  return 0;
}

}  // namespace weft::cli
