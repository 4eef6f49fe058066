#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <set>
#include <thread>

#include "dsl/tools/measure/agreement.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {
namespace {

std::set<DType> types_in(const Graph& graph) {
  std::set<DType> types;
  for (const GraphInput& input : graph.parts().inputs) types.insert(*input.type);
  for (const Node& node : graph.parts().nodes) types.insert(graph.type_of(node.outputs[0]).type);
  return types;
}

double epsilon_of(const Graph& graph) {
  const std::set<DType> types = types_in(graph);
  if (types.contains(DType::bf16)) return 0x1p-4;
  if (types.contains(DType::e4m3)) return 0x1p-7;  // Tensor cores sum its products in about 14 bits.
  return types.contains(DType::f16) ? 0x1p-7 : types.contains(DType::f32) ? 2e-5 : 1e-12;
}

bool is_symbolic(const Graph& graph) {
  return std::ranges::any_of(graph.parts().inputs,
                             [](const GraphInput& input) { return !product(*input.shape).constant(); });
}

}  // namespace

void check_results(const Graph& graph, const Tensors& inputs, const Tensors& results) {
  const Tensors expected = interpret(graph, inputs);
  REQUIRE(results.size() == expected.size());
  for (const auto& [name, reference] : expected) {
    const Tensor actual = results.at(name).to(Device::cpu);
    REQUIRE(describe(actual) == describe(reference));
    const double epsilon = is_float(reference.type()) ? epsilon_of(graph) : 0;
    const std::optional<Mismatch> mismatch = compare_tensors(actual, reference, epsilon, 1).mismatch;
    const std::string wrong =
        mismatch ? fmt::format("{} has {} for {}", name, mismatch->actual, mismatch->expected) : "";
    CHECK(wrong == "");  // NOLINT(readability-container-size-empty): this prints the difference.
  }
}

void check_graphs(const std::vector<std::pair<std::string, Graph>>& graphs, const GraphOptions& options) {
  std::vector<std::optional<Program>> programs(graphs.size());
  std::vector<std::string> errors(graphs.size());
  std::atomic<std::size_t> next = 0;
  const auto compile_some = [&] {
    for (std::size_t i = next++; i < graphs.size(); i = next++) {
      try {
        programs[i] = compile(graphs[i].second, options);
      } catch (const Error& error) {
        errors[i] = error.what();
      }
    }
  };
  for (std::vector<std::jthread> threads; std::ssize(threads) < thread_count();) threads.emplace_back(compile_some);
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    const Graph& graph = graphs[i].second;
    INFO(graphs[i].first);
    CHECK_MESSAGE(programs[i].has_value(), errors[i]);
    for (const std::int64_t n : is_symbolic(graph) ? Shape{67, 1, 5} : Shape{1}) {
      CAPTURE(n);
      const Tensors inputs = random_inputs(graph, i, {{"n", n}});
      if (programs[i]) CHECK_NOTHROW(check_results(graph, inputs, programs[i]->run(inputs)));
    }
  }
}

void check_cases(DType type, const GraphOptions& options, const std::vector<std::string>& names) {
  std::vector<std::pair<std::string, Graph>> graphs;
  const auto add = [&](const FusionCase& one) {
    graphs.emplace_back(fmt::format("{} in {}", one.name, to_string(type)), graph_of(one.model, type));
  };
  for (const std::string& name : names) add(fusion_case(name));
  if (names.empty()) std::ranges::for_each(fusion_cases(), add);
  check_graphs(graphs, options);
}

void check_random_graphs(std::uint64_t first_seed, int count, const std::vector<DType>& types,
                         const GraphOptions& options) {
  std::vector<std::pair<std::string, Graph>> graphs;
  for (std::uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    const Graph graph = random_graph(seed, {.type = types[seed % types.size()], .symbolic = seed % 3 == 0});
    const std::set<DType> used = types_in(graph);
    const bool needs_extension = used.contains(DType::f16) || used.contains(DType::f64);
    if (options.target.api() == Target::Api::opencl && needs_extension) continue;
    graphs.emplace_back(fmt::format("seed {}", seed), graph);
  }
  check_graphs(graphs, options);
}

}  // namespace weft::test
