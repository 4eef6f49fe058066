#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace weft {

/// The loaded libHalide, which has its plugins beside it.
std::filesystem::path halide_library();

/// Whether a command's PIPELINE is `FILE` or `FILE:GENERATOR`, rather than a built-in's name.
bool is_generator_file(const std::string& pipeline);

/// Builds a C++ file against Halide, or finds it in the cache, and loads it for good. Returns the name by which
/// `Algorithm` knows the generator, which `FILE:GENERATOR` chooses if there are several. A C++ error throws an Error
/// with the compiler's message. Not thread-safe.
std::string load_generator_file(const std::string& pipeline, const std::vector<std::string>& includes = {});

/// For a child process that runs a generator again, so that what it prints is not mixed with results.
void discard_standard_output();

/// Rehearses a user's C++ in a child process, and returns the message of what it throws, if anything. If it crashes or
/// never ends, throws an Error that says so of `what`.
std::string try_user_code(const std::string& what, const std::function<void()>& work);

}  // namespace weft
