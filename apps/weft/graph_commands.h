#pragma once

#include <weft/graph_tools.h>

#include "apps/weft/commands.h"

namespace weft::cli {

/// What -i, --type and -D ask of the graph in this file.
GraphWorkload load_graph_workload(const std::string& file, const Options& options);

/// What the flags ask of the compiler.
GraphOptions graph_options(const Options& options);

}  // namespace weft::cli
