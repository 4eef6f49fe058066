#include "runtime/support/temporaries.h"

#include <set>

namespace weft {
namespace {

namespace fs = std::filesystem;

struct Temporaries {
  std::recursive_mutex mutex;
  std::set<fs::path> paths;
};

/// It is never destroyed, since a signal may come while the process exits.
Temporaries* tracked = nullptr;

}  // namespace

void start_tracking_temporaries() { tracked = new Temporaries; }

std::unique_lock<std::recursive_mutex> defer_cleanup() {
  return tracked != nullptr ? std::unique_lock(tracked->mutex) : std::unique_lock<std::recursive_mutex>();
}

void track_temporary(const fs::path& path) {
  if (const auto lock = defer_cleanup()) tracked->paths.insert(path);
}

void untrack_temporary(const fs::path& path) {
  if (const auto lock = defer_cleanup()) tracked->paths.erase(path);
}

void remove_temporaries() {
  if (const auto lock = defer_cleanup()) {
    std::error_code ignored;
    for (const fs::path& path : tracked->paths) fs::remove_all(path, ignored);
  }
}

}  // namespace weft
