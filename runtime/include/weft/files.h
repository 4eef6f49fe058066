#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

namespace weft {

/// The whole of a file or pipe. More than `limit` bytes is an Error.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// Writes a file whole or not at all: the bytes go to a temporary file beside it, which is then renamed.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Checks a path before the work whose result will go there. It creates nothing, and throws if the path cannot be
/// written or if writing it would lose something:
/// - a tensor in a .safetensors file, other than those in `replaced_tensors`;
/// - in a command, a file that the same command reads, before this call or after it;
/// - in a command, an output that has another `use`, such as "the page" or "the schedule".
void claim_output(const std::filesystem::path& path, const std::string& use,
                  const std::set<std::string>& replaced_tensors = {});

}  // namespace weft
