#pragma once

#include <filesystem>

namespace weft {

/// The file of libweft_runtime.so, with links resolved. Weft's other files lie at fixed places relative to it.
const std::filesystem::path& runtime_library();

}  // namespace weft
