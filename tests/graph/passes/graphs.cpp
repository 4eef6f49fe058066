#include "tests/graph/passes/graphs.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "dsl/tools/measure/agreement.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {

int count_of(const Graph& graph, const std::string& op) {
  return static_cast<int>(std::ranges::count(graph.parts().nodes, op, &Node::op));
}

void check_same_results(const Graph& actual, const Graph& reference, double epsilon, std::uint64_t seed) {
  REQUIRE(actual.parts().outputs == reference.parts().outputs);
  REQUIRE(actual.parts().inputs.size() == reference.parts().inputs.size());
  const Tensors inputs = random_inputs(reference, seed);
  const Tensors results = interpret(actual, inputs);
  for (const auto& [name, expected] : interpret(reference, inputs)) {
    REQUIRE(actual.type_of(name) == reference.type_of(name));
    const Agreement agreement = compare_tensors(results.at(name), expected, epsilon, /*min_scale=*/1);
    if (agreement.mismatch) {
      FAIL_CHECK(name << " is off by " << agreement.max_abs_diff << "\n" << to_string(reference) << to_string(actual));
    }
  }
}

PassResult checked_pass(const std::string& name, const Graph& graph, const PassOptions& options, double epsilon,
                        const Target& target) {
  PassResult result = run_pass(name, graph, options, target);
  check_same_results(result.graph, graph, epsilon);
  CHECK(run_pass(name, result.graph, options, target).changes == 0);
  return result;
}

Tensor filled(double value, const Shape& shape, DType type) {
  const Tensor tensor(DType::f64, shape);
  std::fill_n(tensor.data<double>(), tensor.size(), value);
  return tensor.to(type);
}

Graph Sketch::graph(const std::vector<Value>& outputs) const {
  std::vector<std::pair<std::string, Value>> named;
  for (const Value& output : outputs) named.emplace_back("y" + std::to_string(named.size()), output);
  return tracer_.finish(named);
}

}  // namespace weft::test
