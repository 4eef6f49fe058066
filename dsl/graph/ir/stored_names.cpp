#include "dsl/graph/ir/stored_names.h"

#include <weft/error.h>

#include <nlohmann/json.hpp>

#include "dsl/graph/ir/json_text.h"
#include "runtime/io/file_uses.h"

namespace weft::graph {

std::set<std::string> stored_names(const std::filesystem::path& graph_file, const std::string& tensor_file) {
  using Json = nlohmann::json;
  if (std::error_code missing; !std::filesystem::is_regular_file(graph_file, missing)) return {};
  std::set<std::string> names;
  const auto add = [&](const Json& tensor, const std::string& user) {
    if (tensor == tensor_file) names.insert(user);
    if (tensor.is_object() && tensor.value("file", "") == tensor_file) names.insert(tensor.value("name", user));
  };
  try {
    const Inspection inspection;
    const Json graph = read_json(graph_file);
    const Json params = graph.value("params", Json::object());
    for (const auto& param : params.items()) add(param.value(), param.key());
    for (const Json& node : graph.at("nodes")) {
      for (const Json& attribute : node.value("attrs", Json::object())) add(attribute, node.at("outputs").at(0));
    }
  } catch (const Error&) {
    return {};
  } catch (const Json::exception&) {
    return {};
  }
  return names;
}

}  // namespace weft::graph
