#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "apps/weft/commands.h"
#include "dsl/tools/explain/explanation.h"
#include "dsl/tools/report/report.h"
#include "runtime/cache/cache.h"
#include "runtime/cache/cache_store.h"
#include "runtime/support/fail.h"

namespace weft::cli {
namespace {

std::filesystem::path known_folder() {
  std::filesystem::path folder = cache_folder();
  if (folder.empty())
    throw Error(Error::bad_argument, "there is no cache, since HOME is not set", "name a folder in WEFT_CACHE_DIR");
  return folder;
}

std::string describe(const CacheContents& contents) {
  return fmt::format("{} entr{}, {}", contents.keys.size(), contents.keys.size() == 1 ? "y" : "ies",
                     format_bytes(static_cast<double>(contents.bytes)));
}

}  // namespace

int show_cache(const Options& options) {
  const std::filesystem::path folder = known_folder();
  const std::uint64_t limit = cache_limit();
  const CacheContents contents = list_entries(folder);
  if (options.json) {
    print_json({{"folder", folder.string()},
                {"entries", contents.keys.size()},
                {"bytes", contents.bytes},
                {"limit_bytes", limit},
                {"keys", contents.keys}});
  } else {
    fmt::print("{}: {} of at most {}\n", folder.string(), describe(contents), format_bytes(static_cast<double>(limit)));
  }
  return 0;
}

int empty_cache(const Options& options) {
  const std::filesystem::path folder = known_folder();
  if (!list_entries(folder).keys.empty() && access(folder.c_str(), W_OK) != 0) {
    fail("cannot clear {}: {}", folder.string(), std::strerror(errno));
  }
  const CacheContents removed = discard_entries(folder);
  const CacheContents kept = list_entries(folder);
  if (options.json) {
    print_json({{"folder", folder.string()},
                {"removed", removed.keys.size()},
                {"removed_bytes", removed.bytes},
                {"entries", kept.keys.size()}});
  } else {
    fmt::print("{}: removed {}{}\n", folder.string(), describe(removed),
               kept.keys.empty() ? "" : fmt::format("; kept {}, in use", describe(kept)));
  }
  return 0;
}

}  // namespace weft::cli
