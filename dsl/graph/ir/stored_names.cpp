#include "dsl/graph/ir/stored_names.h"

#include <weft/error.h>
#include <weft/json.h>

#include "runtime/io/file_uses.h"

namespace weft::graph {

std::set<std::string> stored_names(const std::filesystem::path& graph_file, const std::string& tensor_file) {
  if (std::error_code missing; !std::filesystem::is_regular_file(graph_file, missing)) return {};
  std::set<std::string> names;
  const auto add = [&](const JsonField& tensor, const std::string& user) {
    const JsonField file = tensor.is_object() ? tensor["file"] : tensor;
    if (!file.is_text() || file.text() != tensor_file) return;
    names.insert(tensor.is_object() && tensor["name"] ? tensor["name"].text() : user);
  };
  try {
    const UntrackedReads untracked;
    const JsonField graph = JsonField::read(graph_file);
    if (graph["params"]) graph["params"].for_each_member([&](auto& name, auto& tensor) { add(tensor, name); });
    for (const JsonField& node : graph["nodes"].items()) {
      if (!node["attrs"] || node["outputs"].size() == 0) continue;
      const std::string& output = node["outputs"].items()[0].text();
      node["attrs"].for_each_member([&](auto& /*name*/, auto& attribute) { add(attribute, output); });
    }
  } catch (const Error&) {
    return {};
  }
  return names;
}

}  // namespace weft::graph
