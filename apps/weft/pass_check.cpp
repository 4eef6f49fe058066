#include "apps/weft/pass_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/ops/op.h"
#include "dsl/tools/measure/agreement.h"

namespace weft::cli {
namespace {

/// The gap between 1 and the next number, in the coarsest float type to which the graph rounds.
double spacing_of(const Graph& graph) {
  double spacing = 0x1p-52;
  for (const Node& node : graph.parts().nodes) {
    if (graph::kind_of(node) == graph::OpKind::constant) continue;
    switch (graph.type_of(node.outputs[0]).type) {
      case DType::bf16: spacing = std::max(spacing, 0x1p-7); break;
      case DType::f16: spacing = std::max(spacing, 0x1p-10); break;
      case DType::f32: spacing = std::max(spacing, 0x1p-23); break;
      default: break;
    }
  }
  return spacing;
}

/// The inputs, with each float moved by about one rounding.
Tensors jittered(Tensors inputs, double spacing) {
  std::uint64_t seed = 0;
  for (auto& [name, tensor] : inputs) {
    if (!is_float(tensor.type())) continue;
    const Tensor values = tensor.to(DType::f64).dense();
    const Tensor moved = Tensor::random(DType::f64, tensor.shape(), ++seed);
    std::transform(values.data<double>(), values.data<double>() + values.size(), moved.data<double>(),
                   moved.data<double>(), [&](double value, double noise) { return value * (1 + spacing * noise); });
    tensor = moved.to(tensor.type());
  }
  return inputs;
}

double difference(const Tensor& actual, const Tensor& reference) {
  return compare_tensors(actual, reference, 0).max_abs_diff;
}

}  // namespace

double max_abs_diff(const Tensors& actual, const Tensors& reference) {
  double largest = 0;
  for (const auto& [name, tensor] : reference) largest = std::max(largest, difference(actual.at(name), tensor));
  return largest;
}

std::string find_excess(graph::Effect effect, const Graph& before, const Tensors& inputs, const Tensors& outputs_before,
                        const Tensors& outputs_after) {
  const double spacing = spacing_of(before);
  // Halves are summed in f32, so their errors do not grow with the length of a sum.
  const double epsilon = effect == graph::Effect::rounding ? spacing * (spacing > 0x1p-23 ? 16 : 256) : 0;
  Tensors shaken;
  for (const auto& [name, expected] : outputs_before) {
    const Agreement agreement = compare_tensors(outputs_after.at(name), expected, epsilon);
    if (!agreement.mismatch) continue;
    if (effect == graph::Effect::rounding) {
      // A graph that cancels or compares magnifies any rounding, the passes' and the inputs' alike.
      if (shaken.empty()) shaken = interpret(before, jittered(inputs, spacing));
      const double noise = difference(shaken.at(name), expected);
      if (std::isfinite(noise) && agreement.max_abs_diff <= 16 * noise) continue;
    }
    return fmt::format("{}[{}] was {}, and is now {}", name, fmt::join(agreement.mismatch->index, ", "),
                       agreement.mismatch->expected, agreement.mismatch->actual);
  }
  return {};
}

}  // namespace weft::cli
