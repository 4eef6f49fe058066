#include "dsl/graph/codegen/varying_constants.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "dsl/graph/ir/extents.h"

namespace weft::fusion {

std::map<const Part*, std::set<int>> varying_constants(const Graph& graph, const Layouts& layouts,
                                                       const std::vector<Part>& parts, const PlanOptions& options) {
  struct Family {
    std::vector<const Part*> parts;
    std::map<int, double> first;
    std::set<int> varying;
  };
  std::unordered_map<std::string, Family> families;
  for (const Part& part : parts) {
    const graph::OpKind kind = graph::kind_of(graph.parts().nodes[part.members.begin()->first]);
    if (kind == graph::OpKind::custom || kind == graph::OpKind::composite) continue;
    Body body = body_of(graph, layouts, part, options);
    // A costly op, such as a power, may be much quicker for a number that it knows.
    std::set<int> known;
    for (const Body::Value& value : body.values) {
      if (value.is_costly) known.insert(value.inputs.begin(), value.inputs.end());
    }
    std::map<int, double> numbers;
    for (int i = 0; i < std::ssize(body.values); ++i) {
      Body::Value& value = body.values[i];
      if (value.immediate && is_float(value.type.type) && !known.contains(i))
        numbers[i] = std::exchange(*value.immediate, 0);
    }
    if (numbers.empty()) continue;
    std::string key = describe(body) + details_of(body);
    const Operands operands = operands_of(body);
    for (const Operand& input : operands.inputs) key += graph::describe_dims(input.strides);
    Family& family = families[key];
    if (family.parts.empty()) family.first = numbers;
    family.parts.push_back(&part);
    for (const auto& [index, number] : numbers) {
      if (number < family.first.at(index) || number > family.first.at(index)) family.varying.insert(index);
    }
  }
  std::map<const Part*, std::set<int>> varying;
  for (const auto& [key, family] : families) {
    for (const Part* part : family.parts) varying[part] = family.varying;
  }
  return varying;
}

}  // namespace weft::fusion
