#include <weft/graph.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/json_text.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/ops.h"
#include "runtime/io/formats.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace graph {
namespace {

using Json = nlohmann::json;

/// The files beside a graph's.
struct Folder {
  Tensor read(const std::string& file, const std::string& name) { return reader.read(path / file, name).tensor; }
  Tensor read_for(const std::string& file, const std::string& user) {
    return reader.read_for(path / file, user).tensor;
  }

  std::filesystem::path path;
  TensorReader reader;
};

constexpr std::size_t max_shown_bytes = 40;

[[noreturn]] void refuse_json(const std::string& what, const char* wanted, const Json& given) {
  const std::string text = given.dump(-1, ' ', /*ensure_ascii=*/true);
  fail(Error::bad_graph, "{} must be {}, but is {}{}", what, wanted, text.substr(0, max_shown_bytes),
       text.size() > max_shown_bytes ? "..." : "");
}

template <class Work>
auto within(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    rethrow_at(place);
  }
}

void check_fields(const Json& object, const std::vector<std::string>& fields) {
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    if (std::ranges::count(fields, name) > 0) continue;
    throw Error(Error::bad_graph, fmt::format("unknown field {}", shown(name)), suggest(name, fields, "fields"));
  }
}

const Json& required(const Json& object, const char* field) {
  if (!object.contains(field)) fail(Error::bad_graph, "the field {} is missing", field);
  return object.at(field);
}

/// The members of a field that may be absent.
const Json::object_t& members(const Json& object, const char* field) {
  static const Json::object_t none;
  if (!object.contains(field)) return none;
  if (!object.at(field).is_object()) refuse_json(field, "an object", object.at(field));
  return object.at(field).get_ref<const Json::object_t&>();
}

std::string read_string(const Json& json, const std::string& what) {
  if (!json.is_string()) refuse_json(what, "a string", json);
  return json.get<std::string>();
}

std::vector<std::string> read_names(const Json& json, const char* what) {
  if (!json.is_array() || !std::all_of(json.begin(), json.end(), std::mem_fn(&Json::is_string))) {
    refuse_json(what, "a list of names", json);
  }
  return json.get<std::vector<std::string>>();
}

bool is_int64(const Json& json) {
  return json.is_number_unsigned() ? json.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max()
                                   : json.is_number_integer();
}

/// 2.0 counts too.
bool is_whole(const Json& json) {
  if (!json.is_number_float()) return is_int64(json);
  const auto value = json.get<double>();
  return std::abs(value) < 0x1p53 && value == std::trunc(value);
}

bool is_dims(const Json& json, bool (*is_extent)(const Json&) = is_whole) {
  const auto is_dim = [&](const Json& item) { return is_extent(item) || item.is_string(); };
  return json.is_array() && std::all_of(json.begin(), json.end(), is_dim);
}

Dims read_dims(const Json& json) {
  Dims dims;
  for (const Json& item : json) {
    dims.push_back(item.is_string() ? Dim(item.get<std::string>()) : Dim(item.get<std::int64_t>()));
  }
  return dims;
}

std::optional<double> read_number(const Json& json) {
  if (json.is_number()) return json.get<double>();
  return json.is_string() ? non_finite(json.get_ref<const std::string&>()) : std::nullopt;
}

/// A number, a bool or nested lists of them.
struct Literal {
  Tensor numbers;  ///< In f64, unless they are all integers or bools.
  std::string type;
};

Literal read_literal(const Json& json) {
  Shape shape;
  std::vector<const Json*> level = {&json};
  while (level[0]->is_array()) {
    const std::size_t length = level[0]->size();
    if (length == 0) fail(Error::bad_graph, "a tensor's lists must not be empty");
    std::vector<const Json*> items;
    for (const Json* list : level) {
      if (!list->is_array() || list->size() != length)
        fail(Error::bad_graph, "a tensor's lists must have equal lengths and depths");
      for (const Json& item : *list) items.push_back(&item);
    }
    shape.push_back(static_cast<std::int64_t>(length));
    level = std::move(items);
  }

  const Tensor tensor(DType::f64, shape);
  auto* to = tensor.data<double>();
  bool all_bools = true;
  std::vector<Whole> wholes;
  for (const Json* item : level) {
    const std::optional<double> number = item->is_boolean() ? double(item->get<bool>()) : read_number(*item);
    if (!number) refuse_json("a tensor's element", "a number or a bool", *item);
    all_bools &= item->is_boolean();
    if (item->is_boolean()) wholes.push_back(item->get<bool>());
    if (item->is_number_integer()) {
      wholes.push_back(item->is_number_unsigned() ? Whole{item->get<std::uint64_t>()}
                                                  : Whole{item->get<std::int64_t>()});
    }
    *to++ = *number;
  }
  const std::optional<Tensor> exact = wholes.size() == level.size() ? integer_literal(wholes, shape) : std::nullopt;
  if (!exact) return {tensor, default_float};
  return {*exact, all_bools ? "bool" : to_string(exact->type())};
}

/// A file's name, {"file", "name"} or {"value", "type"}. `name` picks a tensor from a file that holds several.
Tensor read_stored_tensor(const Json& json, Folder& folder, const std::string& name) {
  if (json.is_string()) return folder.read_for(json.get<std::string>(), name);
  if (!json.is_object())
    refuse_json("a tensor", "a file's name, or an object with a file or with a value and a type", json);
  if (json.contains("file")) {
    check_fields(json, {"file", "name"});
    const std::string file = read_string(json.at("file"), "file");
    return json.contains("name") ? folder.read(file, read_string(json.at("name"), "name"))
                                 : folder.read_for(file, name);
  }
  check_fields(json, {"value", "type"});
  Attributes attrs = {{"value", read_literal(required(json, "value")).numbers},
                      {"type", to_string(type_named(read_string(required(json, "type"), "type")))}};
  respell_constant(attrs);
  return std::get<Tensor>(attrs.at("value"));
}

Attribute read_attribute(const Json& json, Folder& folder, const std::string& op, const std::string& name) {
  if (json.is_boolean()) return json.get<bool>();
  if (is_int64(json)) return json.get<std::int64_t>();
  if (const auto number = read_number(json)) return *number;
  if (json.is_string()) return json.get<std::string>();
  // Only a user's op can want a list of floats.
  if (is_dims(json, is_builtin_op(op) ? is_whole : is_int64)) return read_dims(json);
  if (json.is_array()) return cast_to(read_literal(json).numbers, DType::f64);
  if (json.size() == 1 && json.contains("string")) return read_string(json.at("string"), "string");
  return read_stored_tensor(json, folder, name);
}

void read_constant(const Json& json, Folder& folder, Node& node, bool has_type) {
  if (json.is_object() || (json.is_string() && !read_number(json))) {
    node.attrs["value"] = read_stored_tensor(json, folder, node.outputs.empty() ? "" : node.outputs[0]);
    return;
  }
  Literal literal = read_literal(json);
  node.attrs["value"] = std::move(literal.numbers);
  if (!has_type) node.attrs["type"] = std::move(literal.type);
}

/// One that is null is left out, and so takes its default.
void read_attributes(const Json::object_t& attrs, Folder& folder, Node& node) {
  const auto given = std::ranges::count_if(attrs, [](const auto& attr) { return !attr.second.is_null(); });
  for (const auto& attr : attrs) {
    if (attr.second.is_null()) {
      check_attribute_name(node, attr.first);
      continue;
    }
    within("attribute " + shown(attr.first), [&] {
      if (node.op == "constant" && attr.first == "value") {
        read_constant(attr.second, folder, node, given > 1);
      } else {
        node.attrs[attr.first] = read_attribute(attr.second, folder, node.op, attr.first);
      }
    });
  }
}

Node read_node(const Json& json, Folder& folder, std::size_t index) {
  Node node;
  try {
    if (!json.is_object()) refuse_json("a node", "an object", json);
    if (json.contains("op")) node.op = read_string(json.at("op"), "op");
    if (json.contains("outputs")) node.outputs = read_names(json.at("outputs"), "outputs");
    check_fields(json, {"op", "inputs", "outputs", "attrs", "name"});
    for (const char* field : {"op", "outputs"}) required(json, field);
    if (json.contains("name")) read_string(json.at("name"), "name");
    if (json.contains("inputs")) node.inputs = read_names(json.at("inputs"), "inputs");
    read_attributes(members(json, "attrs"), folder, node);
  } catch (const Error&) {
    rethrow_at(node.outputs.empty() || node.op.empty() ? fmt::format("nodes[{}]", index) : describe_node(node));
  }
  return node;
}

std::vector<GraphInput> read_inputs(const Json& json) {
  const auto names = json.contains("inputs") ? read_names(json.at("inputs"), "inputs") : std::vector<std::string>();
  std::vector<GraphInput> inputs;
  std::unordered_map<std::string, std::size_t> places;
  for (const std::string& name : names) {
    places.emplace(name, inputs.size());
    inputs.push_back({name});
  }
  const auto input_named = [&](const char* field, const std::string& name) -> GraphInput& {
    if (!places.contains(name)) {
      throw Error(Error::bad_graph, fmt::format("{} lists {}, which is not an input", field, shown(name)),
                  suggest(name, names, "inputs"));
    }
    return inputs[places.at(name)];
  };
  for (const auto& shape : members(json, "shapes")) {
    input_named("shapes", shape.first).shape = within("input " + shown(shape.first), [&] {
      if (!is_dims(shape.second)) refuse_json("the shape", "a list of whole numbers and symbols", shape.second);
      return read_dims(shape.second);
    });
  }
  for (const auto& type : members(json, "types")) {
    input_named("types", type.first).type =
        within("input " + shown(type.first), [&] { return type_named(read_string(type.second, "the type")); });
  }
  return inputs;
}

GraphParts read_parts(const Json& json, Folder& folder) {
  if (!json.is_object()) refuse_json("a graph", "an object", json);
  // First, since a later version may have other fields.
  if (json.contains("version")) {
    const Json& version = json.at("version");
    if (!is_whole(version) || version < 1) refuse_json("version", "a whole number from 1", version);
    if (version != graph_file_version) {
      throw Error(
          Error::newer_version,
          fmt::format("the file has version {}, and this Weft reads version {}", version.dump(), graph_file_version),
          "use a later release of Weft");
    }
  }
  check_fields(json, {"version", "inputs", "outputs", "shapes", "types", "params", "nodes"});

  GraphParts parts;
  parts.inputs = read_inputs(json);
  parts.outputs = read_names(required(json, "outputs"), "outputs");
  const Json& nodes = required(json, "nodes");
  if (!nodes.is_array()) refuse_json("nodes", "a list", nodes);
  for (const Json& node : nodes) parts.nodes.push_back(read_node(node, folder, parts.nodes.size()));
  for (const auto& param : members(json, "params")) {
    parts.params[param.first] = within("parameter " + shown(param.first),
                                       [&] { return read_stored_tensor(param.second, folder, param.first); });
  }
  return parts;
}

}  // namespace
}  // namespace graph

Graph read_graph(const std::filesystem::path& path) {
  const nlohmann::json json = graph::read_json(path);
  graph::Folder folder{path.parent_path()};
  return graph::within(path.string(), [&] { return Graph(graph::read_parts(json, folder)); });
}

}  // namespace weft
