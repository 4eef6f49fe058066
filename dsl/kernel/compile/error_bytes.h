#pragma once

#include <weft/error.h>

#include <string>

namespace weft {

/// An Error with all its fields, as one process sends it to another.
std::string error_to_bytes(const Error& error);
Error error_from_bytes(const std::string& bytes);

}  // namespace weft
