#pragma once

#include <weft/algorithm.h>
#include <weft/cxx_options.h>
#include <weft/error.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// Whether a command's PIPELINE is `FILE` or `FILE:GENERATOR`, rather than a built-in's name.
bool is_generator_file(const std::string& pipeline);

/// Builds a C++ file against Halide, or finds it in the cache, and loads it for good. Returns the name by which
/// `Algorithm` knows the generator, which `FILE:GENERATOR` chooses if there are several. A C++ error throws an Error
/// with the compiler's message.
std::string load_generator_file(const std::string& pipeline, const std::vector<std::string>& includes = {},
                                const CxxOptions& options = {});

/// If the algorithm's generator came from a file and calls extern functions, gives it the code that defines them.
Algorithm with_externs(const Algorithm& algorithm);

/// If a library failed to load for lack of a symbol, throws an Error that says how to supply it.
void explain_undefined_symbol(const std::string& user, const Error& error);

/// The folder with the built file of a generator that `load_generator_file` gave. Other generators have none.
std::optional<std::filesystem::path> folder_of_generator(const std::string& key);

/// Loads the file in such a folder, and returns its generators' keys. This is how a worker comes by them.
std::vector<std::string> load_built_generators(const std::filesystem::path& folder);

/// The calls that run a generator's C++: `generator_param_names`, `generator_input_names` and Algorithm's constructor.
enum class GeneratorStep { param_names, input_names, algorithm };

/// Tries a step in a worker before the caller takes it, if the generator came from a file. If it crashes or never ends,
/// throws an Error that says so of `what`.
void rehearse_generator(const std::string& what, GeneratorStep step, const std::string& key,
                        const GeneratorOptions& options = {});

}  // namespace weft
