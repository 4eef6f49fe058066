#pragma once

#include <filesystem>

#include "dsl/tools/bundle/contents.h"

namespace weft::bundle {

/// Refuses a name that C, C++ or the C library has taken.
void check_name(const std::string& name);

/// Leaves both libraries and manifest.json in the folder, which holds the kernels' objects.
void link(const Contents& contents, const std::filesystem::path& folder);

}  // namespace weft::bundle
