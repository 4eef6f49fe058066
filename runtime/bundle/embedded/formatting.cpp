// The compiled part of fmt, which a bundle cannot take from a shared library. This file is built to keep each of its
// inline functions, and the linker drops those that nothing calls.

#define FMT_HEADER_ONLY
#include <fmt/format.h>
