#include <doctest/doctest.h>
#include <weft/dispatch.h>

#include <cmath>
#include <set>

#include "tests/support/operations/operations.h"

namespace weft::test {
namespace {

struct GraphOp {
  Node node;
  Operation operation;
};

/// The ops that have the meaning of one of Halide's operations, and those that differ from theirs on purpose.
std::vector<GraphOp> graph_ops_on(DType type) {
  static const std::map<std::string, std::string> binary = {
      {"+", "add"},        {"-", "sub"},         {"*", "mul"},   {"==", "eq"},      {"!=", "ne"},
      {"<", "lt"},         {"<=", "le"},         {">", "gt"},    {">=", "ge"},      {"&", "bitwise_and"},
      {"|", "bitwise_or"}, {"^", "bitwise_xor"}, {"pow", "pow"}, {"atan2", "atan2"}};
  static const std::set<std::string> unary = {"sqrt", "exp",  "sin",  "cos",   "tanh",  "erf",   "tan",   "asin",
                                              "acos", "sinh", "cosh", "asinh", "acosh", "atanh", "floor", "round"};
  std::vector<GraphOp> ops;
  const auto add = [&](const std::string& op, std::vector<std::string> inputs, Operation operation,
                       Attributes attrs = {}) {
    ops.push_back(
        {{op, std::move(inputs), {"v" + std::to_string(ops.size())}, std::move(attrs)}, std::move(operation)});
  };
  for (const Operation& operation : operations_on(type)) {
    const std::string& name = operation.name;
    if (binary.contains(name)) add(binary.at(name), {"a", "b"}, operation);
    if (name == "/" && is_float(type)) add("div", {"a", "b"}, operation);
    if (unary.contains(name)) add(name, {"a"}, operation);
    if (name.starts_with("cast to ") && parse_dtype(name.substr(8)))
      add("cast", {"a"}, operation, {{"type", name.substr(8)}});
  }
  const auto greater = [](Number a, Number b) { return std::isnan(a) || a > b ? a : b; };
  add("max", {"a", "b"}, {.name = "max", .reference = greater});
  if (is_float(type)) add("neg", {"a"}, {.name = "neg", .reference = [](Number a, Number) { return -a; }});
  return ops;
}

}  // namespace

void check_graph_ops(DType type, const std::optional<Target>& target) {
  INFO((target ? target->halide() : std::string("the interpreter")));
  const std::vector<GraphOp> ops = graph_ops_on(type);
  const Tensors operands = edge_operands(type);
  GraphParts parts{.inputs = {{"a"}, {"b"}}};
  for (const GraphOp& op : ops) {
    parts.nodes.push_back(op.node);
    parts.outputs.push_back(op.node.outputs[0]);
  }
  const Graph graph = Graph(parts).typed_for(operands);
  const Tensors results = target ? compile(graph, {.target = *target}).run(operands) : interpret(graph, operands);
  for (const GraphOp& op : ops) check_result(op.operation, operands, results.at(op.node.outputs[0]).to(Device::cpu));
}

}  // namespace weft::test
