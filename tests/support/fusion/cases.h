#pragma once

#include <weft/dispatch.h>
#include <weft/trace.h>

#include <functional>
#include <string>
#include <vector>

namespace weft::test {

/// Gives a model its inputs, all of one float type unless it asks for another.
struct Inputs {
  Tracer tracer;
  DType type = DType::f32;
  int count = 0;

  Value operator()(const Dims& shape) { return (*this)(shape, type); }
  Value operator()(const Dims& shape, DType own) { return tracer.input("x" + std::to_string(count++), {own, shape}); }
};

using Model = std::function<std::vector<Value>(Inputs&)>;

/// Its inputs are x0, x1, ..., and its outputs y0, y1, ...
Graph graph_of(const Model& model, DType type = DType::f32);

/// A graph that takes one path through the planner.
struct FusionCase {
  std::string name;
  int kernels;  ///< On the CPU.
  Model model;
};

const std::vector<FusionCase>& fusion_cases();
const FusionCase& fusion_case(const std::string& name);

/// Checks results against the interpreter's, as closely as the graph's narrowest float allows.
void check_results(const Graph& graph, const Tensors& inputs, const Tensors& results);

/// Compiles the graphs side by side and checks each on random inputs, with a symbol at several sizes.
void check_graphs(const std::vector<std::pair<std::string, Graph>>& graphs, const GraphOptions& options);

/// The same for the cases with these names, or for all.
void check_cases(DType type, const GraphOptions& options, const std::vector<std::string>& names = {});

void check_random_graphs(std::uint64_t first_seed, int count, const std::vector<DType>& types,
                         const GraphOptions& options);

}  // namespace weft::test
