#include "dsl/tools/bundle/graph_signature.h"

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/state.h"
#include "dsl/graph/ops/registry.h"
#include "dsl/graph/ops/updates.h"
#include "runtime/tensor/quotient.h"

namespace weft::bundle {
namespace {

using Op = Formula::Op;
using Symbols = std::map<std::string, Formula>;

Formula formula_of(const Dim& dim, const Symbols& symbols) {
  std::optional<Formula> sum;
  for (const auto& [factors, coefficient] : dim.terms()) {
    std::optional<Formula> term;
    if (coefficient != 1 || factors.empty()) term = Formula{.value = coefficient};
    for (const std::string& factor : factors) {
      const std::optional<Quotient> quotient = as_quotient(factor);
      const Formula value =
          quotient ? Formula{.op = Op::div,
                             .operands = {formula_of(quotient->dividend, symbols), {.value = quotient->divisor}}}
                   : symbols.at(factor);
      term = term ? Formula{.op = Op::mul, .operands = {*term, value}} : value;
    }
    sum = sum ? Formula{.op = Op::add, .operands = {*sum, *term}} : *term;
  }
  return sum.value_or(Formula());
}

}  // namespace

Graph with_outputs_apart(const Graph& graph) {
  GraphParts parts = graph.parts();
  for (std::string& output : parts.outputs) {
    if (graph::producer_of(graph, output) != nullptr || parts.params.contains(output)) continue;
    std::string name = output + "_out";
    while (graph.state().edges.contains(name)) name += '_';
    graph::resolve_builtin_op(
        parts.nodes.emplace_back(Node{"reshape", {output}, {name}, {{"shape", graph.type_of(output).shape}}}));
    output = name;
  }
  return Graph(std::move(parts));
}

Signature signature_of(const Graph& graph, Device device) {
  const std::vector<GraphInput>& inputs = graph.parts().inputs;
  Symbols symbols;
  for (const GraphInput& input : inputs) {
    const Dims& shape = *input.shape;
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const Formula extent{.op = Op::extent, .value = std::ssize(shape) - 1 - axis, .argument = input.name};
      if (const auto symbol = shape[axis].symbol()) symbols.try_emplace(*symbol, extent);
    }
  }
  Signature signature;
  const auto add = [&](const std::string& name, Argument::Kind kind) {
    const TensorType& type = graph.type_of(name);
    Argument& argument = signature.emplace_back(name, kind, type.type);
    argument.alignment = device == Device::cuda ? 16 : 0;
    argument.is_updated = kind == Argument::Kind::input && graph::is_state(graph, name);
    Dim stride = 1;
    for (std::int64_t d = 0; d < std::ssize(type.shape); ++d) {
      const Dim& extent = type.shape[type.shape.size() - 1 - d];
      Dimension& dimension = argument.dimensions.emplace_back();
      dimension.stride = formula_of(stride, symbols);
      stride = stride * extent;
      const Formula formula = formula_of(extent, symbols);
      if (formula == Formula{.op = Op::extent, .value = d, .argument = name}) continue;
      dimension.extent = formula;
      dimension.extent_is_required = true;
    }
  };
  for (const GraphInput& input : inputs) add(input.name, Argument::Kind::input);
  for (const std::string& output : graph.parts().outputs) add(output, Argument::Kind::output);
  return signature;
}

}  // namespace weft::bundle
