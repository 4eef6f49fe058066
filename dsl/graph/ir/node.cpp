#include "dsl/graph/ir/node.h"

#include <algorithm>

#include "dsl/graph/ops/ops.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

struct Alias {
  std::string_view other, usual;
};

/// What NumPy, PyTorch and ONNX call our ops.
constexpr Alias op_aliases[] = {
    {"maximum", "max"}, {"reduce_sum", "sum"}, {"reduce_mean", "mean"},  {"where", "select"},
    {"less", "lt"},     {"less_equal", "le"},  {"greater", "gt"},        {"greater_equal", "ge"},
    {"equal", "eq"},    {"not_equal", "ne"},   {"subtract", "sub"},      {"multiply", "mul"},
    {"divide", "div"},  {"negative", "neg"},   {"permute", "transpose"}, {"concatenate", "concat"}};

/// The same for attributes. Each applies to the ops that have the usual one. An op lists a name of PyTorch's
/// itself, for its shape rule to judge, if that means the same only for some shapes.
constexpr Alias attribute_aliases[] = {{"axis", "axes"},   {"dim", "axes"},         {"dims", "axes"},  {"axes", "axis"},
                                       {"dim", "axis"},    {"dims", "dim"},         {"dims", "axis"},  {"axes", "perm"},
                                       {"dims", "perm"},   {"keepdim", "keepdims"}, {"dtype", "type"}, {"to", "type"},
                                       {"epsilon", "eps"}, {"starts", "start"},     {"end", "stop"},   {"ends", "stop"},
                                       {"steps", "step"}};

std::string count_of(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void check_input_count(const Op& op, std::size_t count) {
  if (count >= op.min_inputs && count <= op.max_inputs) return;
  const bool too_few = count < op.min_inputs;
  const char* bound = op.min_inputs == op.max_inputs ? "" : too_few ? "at least " : "at most ";
  fail("it takes {}{}, but has {}", bound, count_of(too_few ? op.min_inputs : op.max_inputs, "input"), count);
}

const Op& op_of(const Node& node) {
  return op_named(node.op == "max" && node.inputs.size() == 1 ? "reduce_max" : usual_op_name(node.op));
}

std::string_view usual_attribute_name(const Op& op, const std::string& name) {
  const auto accepts = [&](std::string_view usual) { return std::ranges::count(op.attributes, usual) > 0; };
  if (accepts(name)) return name;
  for (const Alias& alias : attribute_aliases) {
    if (alias.other == name && accepts(alias.usual)) return alias.usual;
  }
  throw Error(Error::bad_argument, fmt::format("unknown attribute {}", shown(name)),
              suggest(name, op.attributes, "attributes of " + op.name));
}

void check_attribute_names(const Op& op, Attributes& attrs) {
  for (auto next = attrs.begin(); next != attrs.end();) {
    const auto attribute = next++;
    const std::string& name = attribute->first;
    const std::string_view usual = usual_attribute_name(op, name);
    if (usual == name) continue;
    if (!attrs.emplace(usual, attribute->second).second) {
      fail("the attributes {} and {} mean the same, and it has both", name, usual);
    }
    attrs.erase(attribute);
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

std::string usual_op_name(const std::string& name) {
  const auto* alias = std::ranges::find(op_aliases, name, &Alias::other);
  return alias == std::end(op_aliases) ? name : std::string(alias->usual);
}

void check_attribute_name(const Node& node, const std::string& name) {
  if (const Op& op = op_of(node); !op.custom) usual_attribute_name(op, name);
}

const Op& check_node(Node& node) {
  const Op& op = op_of(node);
  node.op = op.name;
  if (op.custom) return op;
  check_input_count(op, node.inputs.size());
  check_attribute_names(op, node.attrs);
  if (op.kind == OpKind::constant) respell_constant(node.attrs);
  if (op.name != "split") {
    if (node.outputs.size() > 1) fail("it gives 1 output, but names {}", node.outputs.size());
  } else if (!node.attrs.contains("sizes") && !node.outputs.empty()) {
    node.attrs.try_emplace("parts", std::int64_t{std::ssize(node.outputs)});
  }
  return op;
}

Types infer_node(const Op& op, Node& node, const Types& inputs) {
  Types outputs = op.infer(inputs, node.attrs);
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
  Attributes attrs = node.attrs;
  const Op& op = op_named(node.op);
  for (auto& [name, attribute] : attrs) {
    auto* list = std::get_if<Dims>(&attribute);
    if (!list || op.custom) continue;
    for (Dim& dim : *list) dim = dim.evaluate(dims);
  }
  op.interpret(inputs, results, attrs);
  return results;
}

}  // namespace weft::graph
