#pragma once

#include "dsl/tools/bundle/contents.h"

/// The C of a bundle. Of the user's text only the bundle's name, which is an identifier, stands outside a comment.
namespace weft::bundle {

/// Starts the names of the files that `c_entries` embeds. The assembler looks in the user's folder first, which will
/// not have these.
inline constexpr const char* data_prefix = "weft-bundle-data-";

std::vector<std::string> public_functions(const std::string& name);

/// It includes only C's own headers.
std::string c_header(const Contents& contents);

/// The public functions and the data, as runtime/bundle/embedded/support.h wants them.
std::string c_entries(const Contents& contents);

/// A weak function of each name, which jumps to the one with `prefix`.
std::string c_aliases(const std::vector<std::string>& functions, const std::string& prefix);

}  // namespace weft::bundle
