#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

/// Tells whether a C++ build is stale, without running the compiler again.
namespace weft {

using Paths = std::vector<std::filesystem::path>;

/// The files in a Makefile rule of the compiler's.
Paths prerequisites(const std::string& rule);

/// Removes the list of folders that `-Wp,-v` prints from the front of a compiler's output, and returns it.
Paths take_search_folders(std::string& output);

/// What in the environment decides which compiler runs and where it finds headers, as text for a cache's key.
std::string compiler_environment(const std::string& compiler);

/// Every path whose content or existence could change the build: the files that it read, and each place where it may
/// have looked for a header. `folders` are those that it searched, to which the environment's are added.
Paths watched_paths(const Paths& read, Paths folders);

/// The name and the content's hash of each of the files that exists.
std::string stamp_of(const Paths& paths);

/// The time that the file system would give to a change made now.
std::chrono::nanoseconds file_time_now();

/// Whether one of the files, or a link on the way to one, has changed since then. Setting a date does not hide it.
bool has_changed_since(std::chrono::nanoseconds start, const Paths& paths);

}  // namespace weft
