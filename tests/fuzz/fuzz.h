#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace weft::fuzz {

/// Each fuzzer defines this. Whatever it throws is a finding.
void try_input(const std::string& input);

/// Whether `work` ends without an Error for bad input. Any other exception passes through.
bool accepts(const std::function<void()>& work);

void require(bool condition, std::string_view claim);

/// This process's own folder, and a file written there.
const std::filesystem::path& folder();
std::filesystem::path put(const std::string& name, std::string_view bytes);

/// Whether a path in this input could lead out of that folder.
bool may_leave_folder(std::string_view input);

/// Tries two tensor files that start with `magic`. In one the input is the header, between `version` and its length and
/// some elements. In the other it is all the rest. What is read must survive being written.
void try_tensor_file(const std::string& name, const std::string& magic, const std::string& version,
                     std::size_t length_bytes, const std::string& input);

}  // namespace weft::fuzz
