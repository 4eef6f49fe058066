#include "dsl/graph/ir/node.h"

#include <algorithm>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ops/registry.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

struct Alias {
  std::string_view other, usual;
};

/// What NumPy, PyTorch and ONNX call our attributes. Each applies to the ops that have the usual one. An op lists
/// another name itself, for its shape rule to judge, if that is its own or means the same only for some shapes.
constexpr Alias attribute_aliases[] = {{"axis", "axes"},   {"dim", "axes"},         {"dims", "axes"},  {"axes", "axis"},
                                       {"dim", "axis"},    {"dims", "dim"},         {"dims", "axis"},  {"axes", "perm"},
                                       {"dims", "perm"},   {"keepdim", "keepdims"}, {"dtype", "type"}, {"to", "type"},
                                       {"epsilon", "eps"}, {"starts", "start"},     {"end", "stop"},   {"ends", "stop"},
                                       {"steps", "step"}};

std::string count_of(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void check_input_count(const Op& op, std::size_t count) {
  const std::size_t min = op.inputs.min, max = op.inputs.max;
  if (count >= min && count <= max) return;
  const char* bound = min == max ? "" : count < min ? "at least " : "at most ";
  fail("it takes {}{}, but has {}", bound, count_of(count < min ? min : max, "input"), count);
}

std::string_view usual_attribute_name(const Op& op, const std::string& name) {
  if (op.attributes.contains(name)) return name;
  for (const Alias& alias : attribute_aliases) {
    if (alias.other == name && op.attributes.contains(alias.usual)) return alias.usual;
  }
  const std::vector<std::string> names(op.attributes.begin(), op.attributes.end());
  throw Error(Error::bad_argument, fmt::format("unknown attribute {}", shown(name)),
              suggest(name, names, "attributes of " + std::string(op.name)));
}

void check_attribute_names(const Op& op, Attributes& attrs) {
  for (auto next = attrs.begin(); next != attrs.end();) {
    const std::string name = next++->first;
    const std::string_view usual = usual_attribute_name(op, name);
    if (usual != name) rename_attribute(attrs, name, usual);
  }
}

}  // namespace

std::string shown(const std::string& name) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
  };
  return !name.empty() && std::ranges::all_of(name, is_plain) ? name : fmt::format("{:?}", name);
}

std::string describe_node(const Node& node) {
  if (node.outputs.empty()) return shown(node.op);
  return fmt::format("node {} ({})", shown(node.outputs[0]), shown(node.op));
}

void rethrow_at(const std::string& place) {
  try {
    throw;
  } catch (const Error& error) {
    throw error.within(place, Error::bad_graph);
  } catch (const std::bad_alloc&) {
    fail(Error::memory_limit, "{}: out of memory", place);
  } catch (const std::exception& error) {
    fail(Error::bad_graph, "{}: {}", place, error.what());
  }
}

void check_attribute_name(const Node& node, const std::string& name) {
  if (kind_of(node) != OpKind::custom) usual_attribute_name(op_of(node), name);
}

void check_node(Node& node) {
  const Op& op = resolve_op(node);
  if (op.kind() == OpKind::custom) return;
  check_input_count(op, node.inputs.size());
  check_attribute_names(op, node.attrs);
  op.check(node);
}

Types infer_node(Node& node, const Types& inputs) {
  const auto* custom = op_of(node).as<Custom>();
  Types outputs = custom ? custom->op->infer(inputs, node.attrs) : op_of(node).infer(inputs, node.attrs);
  if (outputs.empty()) fail("it gives no outputs");
  if (!node.outputs.empty() && outputs.size() != node.outputs.size()) {
    fail("it gives {}, but names {}", count_of(outputs.size(), "output"), node.outputs.size());
  }
  for (const TensorType& output : outputs) check_shape(output.shape);
  return outputs;
}

std::vector<Tensor> interpret_node(const Node& node, const std::vector<Tensor>& inputs, const Types& outputs,
                                   const DimValues& dims) {
  std::vector<Tensor> results;
  for (const TensorType& output : outputs) results.emplace_back(output.type, evaluate(output.shape, dims));
  // So an op need not be ready for outputs that are all empty, unless it has indices to check even then.
  const auto is_empty = [](const Tensor& result) { return result.size() == 0; };
  if (std::ranges::all_of(results, is_empty) && !op_of(node).inputs.indices) return results;
  if (const auto* custom = op_of(node).as<Custom>()) {
    custom->op->run(inputs, results, node.attrs);
    return results;
  }
  Attributes attrs = node.attrs;
  for (auto& [name, attribute] : attrs) {
    auto* list = std::get_if<Dims>(&attribute);
    if (!list) continue;
    for (Dim& dim : *list) dim = dim.evaluate(dims);
  }
  op_of(node).reference(inputs, results, attrs);
  return results;
}

}  // namespace weft::graph
