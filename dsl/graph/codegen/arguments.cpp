#include "dsl/graph/codegen/arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/algorithm/algorithm_state.h"

namespace weft::fusion {

Expr Arguments::expr_of(const Dim& dim) {
  Expr sum;
  for (const auto& [symbols, factor] : dim.terms()) {
    Expr term = static_cast<int>(factor);
    for (const std::string& symbol : symbols) term = ir::is_const_one(term) ? size(symbol) : term * size(symbol);
    sum = sum.defined() ? sum + term : term;
  }
  return sum.defined() ? sum : 0;
}

Expr Arguments::size(const std::string& symbol) {
  const std::size_t index = std::ranges::find(symbols_, symbol) - symbols_.begin();
  if (index == symbols_.size()) {
    symbols_.push_back(symbol);
    sizes_.emplace_back(Halide::Int(32), false, 0, fmt::format("size{}", index));
  }
  return ir::Variable::make(Halide::Int(32), sizes_[index].name(), sizes_[index]);
}

void Arguments::constrain(Halide::Parameter buffer, const Operand& operand) {
  for (int d = 0, axis = buffer.dimensions() - 1; axis >= 0; ++d, --axis) {
    buffer.set_min_constraint(d, 0);
    buffer.set_extent_constraint(d, expr_of(operand.shape[axis]));
    buffer.set_stride_constraint(d, expr_of(operand.strides[axis]));
  }
}

Halide::Parameter Arguments::add_input(DType type, const Operand& operand) {
  const std::string name = fmt::format("in{}", buffers_.size());
  constrain(buffers_.emplace_back(halide_type(type), true, static_cast<int>(operand.shape.size()), name), operand);
  return buffers_.back();
}

void Arguments::add_output(const std::string& name, const Halide::Func& func, const Operand& operand) {
  constrain(func.function().output_buffers()[0], operand);
  outputs_.emplace_back(name, func);
}

Lowered Arguments::finish() && {
  FuncGraph graph;
  std::map<std::string, std::string> output_names;
  for (const auto& [name, func] : outputs_) {
    graph.outputs.push_back(func.function());
    output_names[func.name()] = name;
  }
  graph.funcs = reachable_funcs(graph.outputs);
  graph.inputs = buffers_;
  graph.inputs.insert(graph.inputs.end(), sizes_.begin(), sizes_.end());
  return {algorithm_of("graph", graph, output_names), symbols_};
}

}  // namespace weft::fusion
