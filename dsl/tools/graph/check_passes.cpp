#include <fmt/ranges.h>
#include <weft/graph_tools.h>
#include <weft/progress.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/ops/op.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/tools/measure/agreement.h"
#include "runtime/tensor/element_type.h"

namespace weft {
namespace {

/// The gap between 1 and the next number, in the coarsest float type to which the graph rounds.
double spacing_of(const Graph& graph) {
  double spacing = 0x1p-52;
  for (const Node& node : graph.parts().nodes) {
    if (graph::kind_of(node) == graph::OpKind::constant) continue;
    spacing = std::max(spacing, float_format(graph.type_of(node.outputs[0]).type).spacing);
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

/// The largest difference in any output. It is infinite if only one side has an infinity or a NaN somewhere.
double max_abs_diff(const Tensors& actual, const Tensors& reference) {
  double largest = 0;
  for (const auto& [name, tensor] : reference) largest = std::max(largest, difference(actual.at(name), tensor));
  return largest;
}

/// Says where a pass changed the outputs of the graph `before` by more than it may, or else is empty.
std::string find_mismatch(bool may_round, const Graph& before, const Tensors& inputs, const Tensors& outputs_before,
                          const Tensors& outputs_after) {
  const double spacing = spacing_of(before);
  // Halves are summed in f32, so their errors do not grow with the length of a sum.
  const double epsilon = may_round ? spacing * (spacing > 0x1p-23 ? 16 : 256) : 0;
  Tensors shaken;
  for (const auto& [name, expected] : outputs_before) {
    const Agreement agreement = compare_tensors(outputs_after.at(name), expected, epsilon);
    if (!agreement.mismatch) continue;
    if (may_round) {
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

const char* name_of(graph::OpKind kind) {
  switch (kind) {
    case graph::OpKind::constant: return "constant";
    case graph::OpKind::pointwise: return "pointwise";
    case graph::OpKind::view: return "view";
    case graph::OpKind::indexed:
    case graph::OpKind::scatter: return "indexed";
    case graph::OpKind::reduction: return "reduction";
    case graph::OpKind::matmul: return "matmul";
    case graph::OpKind::scan: return "scan";
    case graph::OpKind::staged: return "staged";
    case graph::OpKind::composite: return "composite";
    case graph::OpKind::custom: break;
  }
  return "custom";
}

PassStep count_nodes(const std::string& pass, const Graph& graph) {
  PassStep step{.pass = pass, .nodes = graph.parts().nodes.size()};
  for (const Node& node : graph.parts().nodes) {
    ++step.ops[node.op];
    ++step.kinds[name_of(graph::kind_of(node))];
  }
  return step;
}

}  // namespace

bool PassReport::agrees() const {
  return std::ranges::all_of(steps, [](const PassStep& step) { return step.mismatch.empty(); });
}

PassReport check_passes(const GraphWorkload& workload, const CheckPassesOptions& options) {
  std::vector<std::string> names = passes_for(options);
  const std::size_t chosen = std::ranges::count_if(
      options.passes, [&](const std::string& name) { return std::ranges::count(options.disabled_passes, name) == 0; });
  if (!options.target_passes) names.resize(chosen);

  ProgressStep progress("checking passes", names.size());
  Graph graph = workload.graph();
  PassReport report{workload.name(), count_nodes("(original)", graph), {}, graph, graph};
  const Tensors inputs = workload.inputs();
  const Tensors original = interpret(graph, inputs);
  Tensors previous = original;
  for (const std::string& name : names) {
    const graph::Pass& pass = graph::pass_named(name);
    const PassResult result =
        run_pass(name, graph, {options.fast_math, options.always_fold_norm_weight}, options.target);
    const Tensors outputs = result.changes == 0 ? previous : interpret(result.graph, inputs);
    PassStep& step = report.steps.emplace_back(count_nodes(name, result.graph));
    step.is_for_target = report.steps.size() > chosen;
    step.may_round = (options.fast_math ? pass.fast_math_effect : pass.effect) == graph::Effect::rounding;
    step.changes = result.changes;
    step.max_abs_diff = max_abs_diff(outputs, original);
    step.mismatch = find_mismatch(step.may_round, graph, inputs, previous, outputs);
    graph = result.graph;
    previous = outputs;
    if (!step.is_for_target) report.after = graph;
    progress.advance();
  }
  return report;
}

}  // namespace weft
