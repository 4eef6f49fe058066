#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace weft::graph {

/// The tensors that an existing graph's file takes from `tensor_file`, which is a name beside it. There are none if
/// the file is missing or is no graph.
std::set<std::string> stored_names(const std::filesystem::path& graph_file, const std::string& tensor_file);

}  // namespace weft::graph
