#pragma once

#include <filesystem>
#include <string>

/// How a bundle's files are told from a user's. Each bears its own proof, so the folder needs no list of them.
namespace weft::bundle {

/// A header with a last line that holds its checksum.
std::string sealed(const std::string& header);

/// Whether one of `bundle_files(name)` is as `weft compile` wrote it.
bool is_own_file(const std::filesystem::path& path, const std::string& name);

}  // namespace weft::bundle
