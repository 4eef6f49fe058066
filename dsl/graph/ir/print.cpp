#include <fmt/ranges.h>
#include <weft/graph.h>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/node.h"

namespace weft {

std::string to_string(const Graph& graph) {
  using graph::shown;
  std::string text;
  for (const auto& [name, type, shape] : graph.parts().inputs) {
    text += fmt::format("input {}{}{}{}\n", shown(name), type || shape ? ": " : "", type ? to_string(*type) : "",
                        shape ? graph::describe_dims(*shape) : "");
  }
  for (const auto& [name, tensor] : graph.parts().params) {
    text += fmt::format("param {}: {}\n", shown(name), describe(tensor));
  }
  for (const Node& node : graph.parts().nodes) {
    std::vector<std::string> results, arguments;
    for (const std::string& output : node.outputs) {
      results.push_back(shown(output) + (graph.is_typed() ? ": " + to_string(graph.type_of(output)) : ""));
    }
    for (const std::string& input : node.inputs) arguments.push_back(shown(input));
    for (const auto& [name, value] : node.attrs)
      arguments.push_back(shown(name) + "=" + graph::describe_attribute(value));
    text += fmt::format("{} = {}({})\n", fmt::join(results, ", "), node.op, fmt::join(arguments, ", "));
  }
  for (const std::string& output : graph.parts().outputs) text += fmt::format("output {}\n", shown(output));
  return text;
}

}  // namespace weft
