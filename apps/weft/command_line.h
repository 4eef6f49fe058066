#pragma once

namespace weft::cli {

/// The `weft` command. Returns its exit status.
int run_command_line(int argc, const char* const* argv);

}  // namespace weft::cli
