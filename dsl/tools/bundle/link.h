#pragma once

#include <weft/algorithm.h>

#include <filesystem>

#include "dsl/tools/bundle/contents.h"

namespace weft::bundle {

/// Refuses a name that C, C++ or the C library has taken.
void check_name(const std::string& name);

/// Notes the code that defines an algorithm's extern functions, if it has any.
void add_externs(Contents& contents, const Algorithm& algorithm);

/// Links both libraries and writes manifest.json, in the folder that already holds the kernels' objects.
void link(const Contents& contents, const std::filesystem::path& folder);

}  // namespace weft::bundle
