#pragma once

#include <weft/trace.h>

#include <algorithm>
#include <cmath>

#include "tests/runtime/io/helpers.h"

namespace weft::test {

inline TensorType f32(Dims shape) { return {DType::f32, std::move(shape)}; }

inline Tensor make_tensor(DType type, Shape shape, const Values& values) {
  const Tensor tensor(DType::f64, std::move(shape));
  REQUIRE(tensor.size() == std::ssize(values));
  std::ranges::copy(values, tensor.data<double>());
  return tensor.to(type);
}

inline bool same_bits(const Tensor& a, const Tensor& b) {
  return type_of(a) == type_of(b) && bytes_of(a.dense()) == bytes_of(b.dense());
}

/// Infinite if either has a NaN.
inline double largest_difference(const Tensor& a, const Tensor& b) {
  REQUIRE(describe(a) == describe(b));
  const Values x = values_of(a), y = values_of(b);
  double largest = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    largest = std::isnan(x[i] - y[i]) ? INFINITY : std::max(largest, std::abs(x[i] - y[i]));
  }
  return largest;
}

/// A node that takes the inputs x0, x1, ... and gives the outputs y0, y1, ...
inline Graph one_node(const std::string& op, const std::vector<TensorType>& inputs, const Attributes& attrs = {},
                      int outputs = 1) {
  GraphParts parts;
  Node node{.op = op, .attrs = attrs};
  for (const auto& [type, shape] : inputs) {
    parts.inputs.push_back({node.inputs.emplace_back("x" + std::to_string(node.inputs.size())), type, shape});
  }
  for (int i = 0; i < outputs; ++i) node.outputs.push_back("y" + std::to_string(i));
  parts.outputs = node.outputs;
  parts.nodes = {node};
  return Graph(parts);
}

/// Registers `scale_and_sum` on the first call, and returns that name. The op gives `factor` times x, and x's sum.
inline const std::string& scale_and_sum() {
  static const std::string name = [] {
    CustomOp op;
    op.infer = [](const std::vector<TensorType>& inputs, const Attributes& attrs) {
      if (!attrs.contains("factor")) throw std::invalid_argument("no factor");
      return std::vector<TensorType>{inputs.at(0), {inputs.at(0).type, {}}};
    };
    op.run = [](const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes& attrs) {
      outputs[0].copy_from((Value(inputs[0]) * std::get<double>(attrs.at("factor"))).tensor());
      outputs[1].copy_from(sum(inputs[0]).tensor());
    };
    register_op("scale_and_sum", op);
    return "scale_and_sum";
  }();
  return name;
}

}  // namespace weft::test
