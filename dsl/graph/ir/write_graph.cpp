#include <fmt/ranges.h>
#include <weft/graph.h>
#include <weft/json.h>
#include <weft/tensor_io.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/json_text.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/constant/constant.h"
#include "dsl/graph/ops/registry.h"
#include "runtime/io/file_uses.h"
#include "runtime/io/formats.h"
#include "runtime/io/outputs.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft {
namespace graph {
namespace {

using Texts = std::vector<std::string>;

constexpr std::int64_t max_inline_elements = 64;

/// A string in JSON's syntax. Throws unless it is UTF-8.
std::string json_string(const std::string& text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    fail(Error::bad_file, "{:?} is not valid UTF-8", text);
  }
}

/// A number in JSON's syntax that reads back as a float, or else "inf", "-inf" or "nan" with the quotes.
std::string json_number(double value) {
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string json_list(const Texts& items) { return fmt::format("[{}]", fmt::join(items, ", ")); }
std::string json_object(const Texts& members) { return fmt::format("{{{}}}", fmt::join(members, ", ")); }
std::string member(const std::string& name, const std::string& value) { return json_string(name) + ": " + value; }

std::string json_names(Texts names) {
  for (std::string& name : names) name = json_string(name);
  return json_list(names);
}

std::string json_dims(const Dims& dims) {
  Texts items;
  for (const Dim& dim : dims) items.push_back(dim.constant() ? to_string(dim) : json_string(to_string(dim)));
  return json_list(items);
}

/// Whether a tensor is small, and can be written as text without losing a bit. Text keeps no NaN's sign or payload.
bool suits_text(const Tensor& tensor) {
  if (tensor.size() == 0 || tensor.size() > max_inline_elements || tensor.shape().size() > max_rank) return false;
  if (is_integer(tensor.type())) return true;
  std::vector<double> values = load_elements(tensor);
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, *non_finite("nan"));
  const Tensor again(tensor.type(), tensor.shape());
  store_elements(values, again);
  return std::memcmp(again.data(), tensor.to(Device::cpu).dense().data(), again.bytes()) == 0;
}

std::string nested_lists(const Tensor& tensor) {
  Texts items;
  if (is_integer(tensor.type())) {
    for (const Whole value : load_wholes(tensor)) items.push_back(fmt::to_string(value));
  } else {
    for (const double value : load_elements(tensor)) {
      items.push_back(is_float(tensor.type()) ? json_number(value) : fmt::to_string(value != 0));
    }
  }
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = tensor.shape()[axis];
    Texts lists;
    for (auto first = items.begin(); first != items.end(); first += extent) {
      lists.push_back(json_list(Texts(first, first + extent)));
    }
    items = std::move(lists);
  }
  return items[0];
}

/// Makes a graph's text, and collects the tensors that go in a file beside it.
class Writer {
 public:
  explicit Writer(std::filesystem::path tensor_path) : tensor_path_(std::move(tensor_path)) {}

  const std::vector<TensorFile>& tensors() const { return tensors_; }

  std::string graph_text(const GraphParts& parts) {
    Texts inputs, shapes, types, params, nodes;
    for (const GraphInput& input : parts.inputs) {
      inputs.push_back(input.name);
      if (input.shape) shapes.push_back(member(input.name, json_dims(*input.shape)));
      if (input.type) types.push_back(member(input.name, json_string(to_string(*input.type))));
    }
    for (const auto& [name, tensor] : parts.params) params.push_back(member(name, store(tensor, name)));
    for (const Node& node : parts.nodes) nodes.push_back("\n    " + at_node(node, [&] { return node_text(node); }));

    Texts fields = {member("version", std::to_string(graph_file_version)), member("inputs", json_names(inputs)),
                    member("outputs", json_names(parts.outputs))};
    if (!shapes.empty()) fields.push_back(member("shapes", json_object(shapes)));
    if (!types.empty()) fields.push_back(member("types", json_object(types)));
    if (!params.empty())
      fields.push_back(member("params", fmt::format("{{\n    {}\n  }}", fmt::join(params, ",\n    "))));
    fields.push_back(member("nodes", fmt::format("[{}\n  ]", fmt::join(nodes, ","))));
    return fmt::format("{{\n  {}\n}}\n", fmt::join(fields, ",\n  "));
  }

 private:
  /// The file's name is enough for a tensor that is stored under the name that the reader will try.
  std::string store(const Tensor& tensor, const std::string& name, bool as_object = false) {
    std::string stored = name;
    while (!stored_names_.insert(stored).second) stored = fmt::format("{}_{}", name, ++renamed_);
    tensors_.push_back({tensor_path_, stored, tensor});
    const std::string file = json_string(tensor_path_.filename().string());
    return stored == name && !as_object ? file
                                        : json_object({member("file", file), member("name", json_string(stored))});
  }

  std::string attribute_text(const Attribute& attribute, const std::string& name) {
    if (const auto* value = std::get_if<bool>(&attribute)) return fmt::to_string(*value);
    if (const auto* value = std::get_if<std::int64_t>(&attribute)) return std::to_string(*value);
    if (const auto* value = std::get_if<double>(&attribute)) return json_number(*value);
    if (const auto* value = std::get_if<Dims>(&attribute)) return json_dims(*value);
    if (const auto* value = std::get_if<std::string>(&attribute)) {
      return non_finite(*value) ? json_object({member("string", json_string(*value))}) : json_string(*value);
    }
    const auto& tensor = std::get<Tensor>(attribute);
    if (!suits_text(tensor)) return store(tensor, name, /*as_object=*/true);
    return json_object({member("value", nested_lists(tensor)), member("type", json_string(to_string(tensor.type())))});
  }

  std::string node_text(const Node& node) {
    Texts attrs;
    for (const auto& [name, attribute] : node.attrs) {
      if (!holds_constant(node, name)) {
        attrs.push_back(member(name, attribute_text(attribute, node.outputs[0] + "." + name)));
      } else if (const auto& tensor = std::get<Tensor>(attribute); suits_text(tensor)) {
        if (!node.attrs.contains("type")) attrs.push_back(member("type", json_string(to_string(tensor.type()))));
        attrs.push_back(member(name, nested_lists(tensor)));
      } else {
        attrs.push_back(member(name, store(tensor, node.outputs[0])));
      }
    }
    Texts fields = {member("op", json_string(op_name_in_files(node))), member("inputs", json_names(node.inputs)),
                    member("outputs", json_names(node.outputs))};
    if (!attrs.empty()) fields.push_back(member("attrs", json_object(attrs)));
    return json_object(fields);
  }

  std::filesystem::path tensor_path_;
  std::vector<TensorFile> tensors_;
  std::set<std::string> stored_names_ = {"__metadata__"};  ///< The format keeps this one for itself.
  std::size_t renamed_ = 0;
};

/// The tensors that an existing graph's file takes from `tensor_file`, which is a name beside it. There are none if
/// the file is missing or is no graph.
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

}  // namespace
}  // namespace graph

void write_graph(const std::filesystem::path& path, const Graph& graph) {
  // The whole name stays, so that model.json never overwrites a model.safetensors.
  const std::filesystem::path tensor_path = path.string() + ".safetensors";
  graph::Writer writer(tensor_path);
  const std::string text = graph::at_place(path.string(), [&] { return writer.graph_text(graph.parts()); });
  claim_output(path, "the graph");
  std::error_code ignored;
  if (!writer.tensors().empty() && std::filesystem::is_other(path, ignored)) {
    fail("{}: the graph's tensors need a file beside it, so it cannot go to a pipe or a device", path.string());
  }
  // The tensors of the graph that this one replaces go with it.
  const std::set<std::string> obsolete = graph::stored_names(path, tensor_path.filename());
  if (!writer.tensors().empty() && obsolete.empty() && std::filesystem::is_regular_file(tensor_path, ignored)) {
    throw Error(Error::cannot_write,
                fmt::format("{}: cannot write: it exists, and does not hold the tensors of {}", tensor_path.string(),
                            path.filename().string()),
                "name another graph, or delete this file");
  }
  OutputFile file(path);
  file.write(text);
  file.close();
  write_tensor_files(writer.tensors(), obsolete, &file);
}

}  // namespace weft
