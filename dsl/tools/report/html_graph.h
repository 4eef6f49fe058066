#pragma once

#include <weft/graph.h>

#include <string>

#include "dsl/tools/report/text.h"

namespace weft::report {

/// Two typed graphs side by side, each with the nodes marked that the other lacks. Of a large graph only
/// the first nodes are drawn.
std::string passes_page(const std::string& title, const Table& summary, const Graph& before, const Graph& after,
                        const Table& details);

}  // namespace weft::report
