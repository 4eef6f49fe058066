#include <weft/graph.h>
#include <weft/json.h>
#include <weft/number.h>

#include <algorithm>
#include <unordered_map>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/json_text.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/constant/constant.h"
#include "dsl/graph/ops/registry.h"
#include "runtime/io/formats.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace graph {
namespace {

/// The files beside a graph's.
struct Folder {
  Tensor read(const std::string& file, const std::string& name) { return reader.read(path / file, name).tensor; }
  Tensor read_for(const std::string& file, const std::string& user) {
    return reader.read_for(path / file, user).tensor;
  }

  std::filesystem::path path;
  TensorReader reader;
};

std::vector<std::string> read_names(const JsonField& list) {
  if (!list.is_list()) list.refuse("it must be a list of names");
  std::vector<std::string> names;
  for (const JsonField& name : list.items()) names.push_back(name.text());
  return names;
}

bool is_dims(const JsonField& json, bool (JsonField::*is_extent)() const = &JsonField::is_whole) {
  const auto is_dim = [&](const JsonField& item) { return (item.*is_extent)() || item.is_text(); };
  return json.is_list() && std::ranges::all_of(json.items(), is_dim);
}

Dims read_dims(const JsonField& json) {
  Dims dims;
  for (const JsonField& item : json.items()) dims.push_back(item.is_text() ? Dim(item.text()) : Dim(item.integer()));
  return dims;
}

std::optional<double> read_number(const JsonField& json) {
  if (json.is_number()) return json.number();
  return json.is_text() ? non_finite(json.text()) : std::nullopt;
}

/// The exact value of a bool or of an integer, signed or not.
std::optional<Whole> read_whole(const JsonField& json) {
  if (json.is_flag()) return json.flag(false);
  if (json.is_integer()) return json.integer();
  if (json.is_number() && json.number() >= 0x1p63) return parse_number<std::uint64_t>(json.dump());
  return std::nullopt;
}

/// A number, a bool or nested lists of them.
struct Literal {
  Tensor numbers;  ///< In f64, unless they are all integers or bools.
  std::string type;
};

Literal read_literal(const JsonField& json) {
  Shape shape;
  std::vector<JsonField> level = {json};
  while (level[0].is_list()) {
    const std::size_t length = level[0].size();
    if (length == 0) fail(Error::bad_graph, "a tensor's lists must not be empty");
    std::vector<JsonField> items;
    for (const JsonField& list : level) {
      if (!list.is_list() || list.size() != length)
        fail(Error::bad_graph, "a tensor's lists must have equal lengths and depths");
      std::ranges::move(list.items(), std::back_inserter(items));
    }
    shape.push_back(static_cast<std::int64_t>(length));
    level = std::move(items);
  }

  const Tensor tensor(DType::f64, shape);
  auto* to = tensor.data<double>();
  bool all_bools = true;
  std::vector<Whole> wholes;
  for (const JsonField& item : level) {
    const std::optional<double> number = item.is_flag() ? double(item.flag(false)) : read_number(item);
    if (!number) item.refuse("a tensor's element must be a number or a bool");
    all_bools &= item.is_flag();
    if (const std::optional<Whole> whole = read_whole(item)) wholes.push_back(*whole);
    *to++ = *number;
  }
  const std::optional<Tensor> exact = wholes.size() == level.size() ? integer_literal(wholes, shape) : std::nullopt;
  if (!exact) return {tensor, default_float};
  return {*exact, all_bools ? "bool" : to_string(exact->type())};
}

/// A file's name, {"file", "name"} or {"value", "type"}. `name` picks a tensor from a file that holds several.
Tensor read_stored_tensor(const JsonField& json, Folder& folder, const std::string& name) {
  if (json.is_text()) return folder.read_for(json.text(), name);
  if (!json.is_object())
    json.refuse("a tensor must be a file's name, or an object with a file or with a value and a type");
  if (json["file"]) {
    json.allow_only_keys({"file", "name"});
    const std::string& file = json["file"].text();
    return json["name"] ? folder.read(file, json["name"].text()) : folder.read_for(file, name);
  }
  json.allow_only_keys({"value", "type"});
  Attributes attrs = {{"value", read_literal(json["value"]).numbers},
                      {"type", to_string(type_named(json["type"].text()))}};
  respell_constant(attrs);
  return std::get<Tensor>(attrs.at("value"));
}

Attribute read_attribute(const JsonField& json, Folder& folder, OpKind kind, const std::string& name) {
  if (json.is_flag()) return json.flag(false);
  if (json.is_integer()) return json.integer();
  if (const auto number = read_number(json)) return *number;
  if (json.is_text()) return json.text();
  // Only a user's op can want a list of floats.
  if (is_dims(json, kind != OpKind::custom ? &JsonField::is_whole : &JsonField::is_integer)) return read_dims(json);
  if (json.is_list()) return cast_to(read_literal(json).numbers, DType::f64);
  if (json.size() == 1 && json["string"]) return json["string"].text();
  return read_stored_tensor(json, folder, name);
}

void read_constant(const JsonField& json, Folder& folder, Node& node, bool has_type) {
  if (json.is_object() || (json.is_text() && !read_number(json))) {
    node.attrs["value"] = read_stored_tensor(json, folder, node.outputs.empty() ? "" : node.outputs[0]);
    return;
  }
  Literal literal = read_literal(json);
  node.attrs["value"] = std::move(literal.numbers);
  if (!has_type) node.attrs["type"] = std::move(literal.type);
}

/// An attribute that is null is left out, and so takes its default.
void read_attributes(const JsonField& attrs, Folder& folder, Node& node) {
  int given = 0;
  attrs.for_each_member([&](const std::string& /*name*/, const JsonField& value) { given += value ? 1 : 0; });
  attrs.for_each_member([&](const std::string& name, const JsonField& value) {
    if (!value) return check_attribute_name(node, name);
    at_place("attribute " + shown(name), [&] {
      if (holds_constant(node, name)) {
        read_constant(value.as_root(), folder, node, given > 1);
      } else {
        node.attrs[name] = read_attribute(value.as_root(), folder, kind_of(node), name);
      }
    });
  });
}

Node read_node(const JsonField& json, Folder& folder, std::size_t index) {
  Node node;
  try {
    // These two come first, so that a message about another field can name the node.
    if (json["op"]) node.op = json["op"].text();
    if (json["outputs"]) node.outputs = read_names(json["outputs"]);
    json.allow_only_keys({"op", "inputs", "outputs", "attrs", "name"});
    for (const char* key : {"op", "outputs"}) {
      if (!json[key]) json[key].refuse("every node needs that field");
    }
    if (json["name"]) json["name"].text();
    if (json["inputs"]) node.inputs = read_names(json["inputs"]);
    resolve_op(node);
    if (json["attrs"]) read_attributes(json["attrs"], folder, node);
  } catch (const Error&) {
    rethrow_at(node.outputs.empty() || node.op.empty() ? fmt::format("nodes[{}]", index) : describe_node(node));
  }
  return node;
}

std::vector<GraphInput> read_inputs(const JsonField& json) {
  const auto names = json["inputs"] ? read_names(json["inputs"]) : std::vector<std::string>();
  std::vector<GraphInput> inputs;
  std::unordered_map<std::string, std::size_t> places;
  for (const std::string& name : names) {
    places.emplace(name, inputs.size());
    inputs.push_back({name});
  }
  const auto for_each_input = [&](const char* key, const auto& read) {
    if (!json[key]) return;
    json[key].for_each_member([&](const std::string& name, const JsonField& value) {
      if (!places.contains(name)) {
        throw Error(Error::bad_graph, fmt::format("{} lists {}, which is not an input", key, shown(name)),
                    suggest(name, names, "inputs"));
      }
      at_place("input " + shown(name), [&] { read(inputs[places.at(name)], value); });
    });
  };
  for_each_input("shapes", [](GraphInput& input, const JsonField& shape) {
    if (!is_dims(shape)) shape.refuse("it must be a list of whole numbers and symbols");
    input.shape = read_dims(shape);
  });
  for_each_input("types", [](GraphInput& input, const JsonField& type) { input.type = type_named(type.text()); });
  return inputs;
}

GraphParts read_parts(const JsonField& json, Folder& folder) {
  // First, since a later version may have other fields.
  if (json["version"]) json["version"].check_version(graph_file_version);
  json.allow_only_keys({"version", "inputs", "outputs", "shapes", "types", "params", "nodes"});

  GraphParts parts;
  parts.inputs = read_inputs(json);
  parts.outputs = read_names(json["outputs"]);
  for (const JsonField& node : json["nodes"].items()) {
    parts.nodes.push_back(read_node(node.as_root(), folder, parts.nodes.size()));
  }
  if (!json["params"]) return parts;
  json["params"].for_each_member([&](const std::string& name, const JsonField& tensor) {
    parts.params[name] =
        at_place("parameter " + shown(name), [&] { return read_stored_tensor(tensor.as_root(), folder, name); });
  });
  return parts;
}

}  // namespace
}  // namespace graph

Graph read_graph(const std::filesystem::path& path) {
  const JsonField json = JsonField::read(path).as_root();
  graph::Folder folder{path.parent_path()};
  return graph::at_place(path.string(), [&] { return Graph(graph::read_parts(json, folder)); });
}

}  // namespace weft
