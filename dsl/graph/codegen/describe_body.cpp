#include <fmt/ranges.h>

#include "dsl/graph/codegen/body.h"
#include "dsl/graph/ir/attributes.h"

namespace weft::fusion {

std::string describe(const Body& body) {
  std::vector<std::string> results;
  for (const Body::Output& output : body.outputs) {
    results.push_back(fmt::format("{} = {}", output.name, body.values[output.value].name));
  }
  std::string text = fmt::format("// Computes {}. Each Func has a Var for each extent but 1, and x is the innermost.\n",
                                 fmt::join(results, ", "));
  for (const Body::Value& value : body.values) {
    if (value.immediate) continue;
    std::vector<std::string> operands;
    for (const int input : value.inputs) {
      const Body::Value& operand = body.values[input];
      operands.push_back(operand.immediate ? fmt::format("{}", *operand.immediate) : operand.name);
    }
    text += fmt::format("//   {}: {}{}\n", value.name, to_string(value.type),
                        value.argument ? "" : fmt::format(" = {}({})", value.node->op, fmt::join(operands, ", ")));
  }
  return text;
}

std::string details_of(const Body& body) {
  std::string text;
  for (const Body::Value& value : body.values) {
    text += fmt::format("{} {} {} {} {} {};", value.output, value.inputs, value.access.axes,
                        value.access.patterns.size(), value.is_centering, value.orders_zeros);
    if (value.immediate) text += fmt::format("{} {} {}", to_string(value.type), *value.immediate, value.is_passed);
    if (value.node == nullptr) continue;
    for (const auto& [name, attribute] : value.node->attrs) text += name + graph::describe_attribute(attribute);
  }
  for (const Body::Output& output : body.outputs) {
    text += fmt::format("{};", output.value);
    if (!output.position) continue;
    const auto& [value, last, stride, is_guarded] = *output.position;
    text += fmt::format("at {} {} {};", value, to_string(last), to_string(stride));
  }
  return text;
}

}  // namespace weft::fusion
