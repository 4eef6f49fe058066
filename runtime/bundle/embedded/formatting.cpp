// A bundle cannot depend on fmt's shared library, so it carries the compiled part of fmt itself. This file is built
// with flags that emit every inline function, and the linker then drops the unused ones.

#define FMT_HEADER_ONLY
#include <fmt/format.h>
