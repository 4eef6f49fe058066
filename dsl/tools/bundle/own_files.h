#pragma once

#include <filesystem>
#include <string>

/// Tells a bundle's files from a user's. Each file is recognised by its content, so the folder needs no list of them.
namespace weft::bundle {

/// Appends a last line that holds the header's checksum.
std::string with_checksum(const std::string& header);

/// Whether one of `bundle_files(name)` is as `weft compile` wrote it.
bool is_own_file(const std::filesystem::path& path, const std::string& name);

}  // namespace weft::bundle
