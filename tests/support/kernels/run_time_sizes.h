#pragma once

#include <weft/compile.h>

#include <string>

namespace weft::test {

/// Runs `row_window` on random data of this shape, and checks it against plain loops.
void check_row_window(const Kernel& kernel, const Shape& shape, int radius, bool zoomed = false);

/// Checks GPU schedules of `row_window` whose shared memory, threads or private storage follow its radius.
void check_sizes_that_follow_a_scalar(const Target& target);

}  // namespace weft::test
