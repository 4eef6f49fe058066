// Graphs whose steps a Program treats in some special way, for each way of running them.

#pragma once

#include <weft/graph.h>

#include <functional>
#include <string>
#include <vector>

namespace weft::test {

using GraphCall = std::function<Tensors(const Tensors& inputs)>;
/// Makes a graph ready to be called.
using GraphRunner = std::function<GraphCall(const Graph& graph)>;

struct EmptyCase {
  std::string name;
  Graph graph;                   ///< Its symbols are n and m.
  std::vector<DimValues> calls;  ///< Most leave some value empty.
};

/// The products and the attention have operands of this type.
std::vector<EmptyCase> empty_cases(DType type = DType::f32);

/// Seeded random inputs. Integers are 0, so that they can be indices.
Tensors inputs_for(const Graph& graph, const DimValues& dims);

/// Each call gives the interpreter's outputs. With `as_constants`, the graph has numbers in place of its symbols.
void check_empty_case(const EmptyCase& each, const GraphRunner& runner, bool as_constants = false);

/// Slices with steps, over a symbolic length, agree with plain loops.
void check_symbolic_steps(const GraphRunner& runner);

/// Registers the ops `convolve` and `sort_rows`, once, with schedules for the CPU and for GPUs.
void register_generator_ops();

/// y = sort_rows(relu(convolve(xᵀ, w, stride=2, gain=0.5))), with the order of each row as a second output.
Graph generator_graph();
/// Checks `call`, which runs that graph, against plain loops at several sizes.
void check_generator_graph(const GraphCall& call);

}  // namespace weft::test
