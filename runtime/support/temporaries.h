#pragma once

#include <filesystem>
#include <mutex>

/// The temporary files and folders that a command must remove if a signal ends it. Outside a command, all of this does
/// nothing.
namespace weft {

void start_tracking_temporaries();

/// Delays the cleanup after a signal for as long as the lock is held. If that cleanup has begun, this never returns. So
/// creating a file or a process, or renaming several files, happens entirely before the cleanup or not at all.
[[nodiscard]] std::unique_lock<std::recursive_mutex> defer_cleanup();

void track_temporary(const std::filesystem::path& path);
void untrack_temporary(const std::filesystem::path& path);
void remove_temporaries();

}  // namespace weft
