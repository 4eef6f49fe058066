#pragma once

#include "dsl/tools/bundle/contents.h"

/// Generates a bundle's C source. The only user's text outside a comment is the bundle's name, a checked identifier.
namespace weft::bundle {

/// The prefix of the files that `c_entries` embeds with .incbin. The assembler searches the working directory first, so
/// the names must be ones that a user will not have.
inline constexpr const char* data_prefix = "weft-bundle-data-";

std::vector<std::string> public_functions(const std::string& name);

/// The bundle's public header. It needs only the standard C headers.
std::string c_header(const Contents& contents);

/// Defines the public functions, and the data that runtime/bundle/embedded/support.h declares.
std::string c_entries(const Contents& contents);

/// Defines a weak alias for each function, which jumps to the function of that name with `prefix`.
std::string c_aliases(const std::vector<std::string>& functions, const std::string& prefix);

}  // namespace weft::bundle
