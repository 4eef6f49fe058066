#include <fmt/format.h>
#include <weft/dispatch.h>

#include <unordered_map>
#include <unordered_set>

#include "dsl/graph/ops/op.h"

namespace weft {
namespace {

using graph::OpKind;

double bytes_of(const TensorType& type, const DimValues& dims) {
  auto bytes = static_cast<double>(size_of(type.type));
  for (const Dim& extent : type.shape) bytes *= static_cast<double>(extent.evaluate(dims));
  return bytes;
}

}  // namespace

// Size is no reason against fusing: on large tensors it saves traffic, and on small ones launches.
FusionDecision default_heuristic(const Graph& graph, const DimValues& dims) {
  std::unordered_map<std::string, std::string> results;  // For a built-in op's result or a view of one, that result.
  std::unordered_set<std::string> passed_on;
  double bytes = 0;
  for (const Node& node : graph.parts().nodes) {
    const OpKind kind = graph::kind_of(node);
    if (kind == OpKind::constant || kind == OpKind::custom) continue;
    if (kind == OpKind::view) {
      if (!results.contains(node.inputs[0])) continue;
      for (const std::string& output : node.outputs) results.emplace(output, results.at(node.inputs[0]));
      continue;
    }
    for (const std::string& input : node.inputs) {
      const auto result = results.find(input);
      if (result != results.end() && passed_on.insert(result->second).second) {
        bytes += bytes_of(graph.type_of(result->second), dims);
      }
    }
    // A composite op passes on a value of about its input's size between the ops that define it.
    if (kind == OpKind::composite) bytes += bytes_of(graph.type_of(node.inputs[0]), dims);
    for (const std::string& output : node.outputs) results.emplace(output, output);
  }
  if (bytes == 0) return {false, "no built-in op reads the result of another"};
  return {true, fmt::format("{:.0f} bytes would pass from op to op through memory", bytes)};
}

}  // namespace weft
