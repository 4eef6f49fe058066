#pragma once

#include <weft/algorithm.h>
#include <weft/graph.h>
#include <weft/schedule.h>

#include <functional>
#include <vector>

namespace weft::graph {

/// What one node of a `GeneratorOp` runs.
struct GeneratorCall {
  Algorithm algorithm;  ///< The dimensions of each of its buffers are a tensor's axes in reverse, even for an image.
  Tensors scalars;      ///< All of them, in their own types.
  const std::vector<ScheduleFile>* schedules;
};

/// Runs an op's generator for a node, or remembers having done so. Inputs and attributes that do not suit are an Error.
using GeneratorBinder =
    std::function<GeneratorCall(const std::vector<TensorType>& inputs, const Attributes& attrs, const Target& target)>;

/// Registers a user's op. If `bind` is set, Programs compile the op, and its `run` serves only the interpreter.
void register_compiled_op(const std::string& name, CustomOp op, GeneratorBinder bind);

/// Whether a node's op was registered with a binder.
bool is_generator_op(const Node& node);

/// For such a node of a typed graph.
GeneratorCall generator_call(const Graph& graph, const Node& node, const Target& target);

}  // namespace weft::graph
