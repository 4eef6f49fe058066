#pragma once

#include <weft/dim.h>
#include <weft/kernel.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace weft {

/// Lists of axes and of sizes are Dims too. A type is its name, such as "f16".
using Attribute = std::variant<bool, std::int64_t, double, std::string, Dims, Tensor>;
using Attributes = std::map<std::string, Attribute>;

/// One use of an op. Values go by name, and messages call a node by its first output.
struct Node {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attrs;
  /// For Weft's own use. A Graph notes here which op the name meant, so a later `register_op` cannot change that.
  const void* definition = nullptr;
};

/// What is left open here follows the tensor that is given.
struct GraphInput {
  std::string name;
  std::optional<DType> type;
  std::optional<Dims> shape;
};

/// A graph as it is written. The nodes may be in any order.
struct GraphParts {
  std::vector<GraphInput> inputs;
  Tensors params;  ///< Weights. The graph shares their elements, which must not change afterwards.
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
};

/// A checked tensor program. Immutable, cheap to copy, and safe to share between threads.
class Graph {
 public:
  /// An unknown op or attribute, a cycle, a missing input or a shape mismatch is an Error that names the node.
  explicit Graph(GraphParts parts);

  /// The nodes are in an order in which they can run: the one given, if it was such an order.
  const GraphParts& parts() const;

  /// Whether every input has a type and a shape, and so every value.
  bool is_typed() const;
  /// Of an input, a parameter or a node's output, in a typed graph.
  const TensorType& type_of(const std::string& value) const;
  /// A typed graph, in which what the inputs left open follows these tensors. Symbolic dimensions stay symbolic.
  Graph typed_for(const Tensors& inputs) const;

  /// A hash of the ops, attributes, constants, parameters, types and shapes that the outputs depend on. The names of
  /// the inputs and outputs count. Other names, and the order in which the graph was built, do not.
  const std::string& key() const;

  /// For Weft's own use.
  struct State;
  const State& state() const { return *state_; }

 private:
  Graph(const State* /*tag*/, std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A line for each node, with its types if they are known.
std::string to_string(const Graph& graph);

/// A graph file is JSON, with its parameters in files that it names relative to itself.
Graph read_graph(const std::filesystem::path& path);
/// Writes the file and any files of tensors beside it, all whole or none.
void write_graph(const std::filesystem::path& path, const Graph& graph);

/// Runs the nodes one by one in plain loops on the CPU. It is slow, and is the reference for every other path.
Tensors interpret(const Graph& graph, const Tensors& inputs);

/// A user's op.
struct CustomOp {
  /// The outputs' types. What it throws is reported with the node's name.
  std::function<std::vector<TensorType>(const std::vector<TensorType>& inputs, const Attributes& attrs)> infer;
  /// Fills the outputs. All the tensors are dense and on the CPU. Equal arguments must give equal results.
  std::function<void(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes& attrs)>
      run;
  /// Optional: the same for tensors on the GPU, queued in `stream`. Without it they go to the CPU and back.
  std::function<void(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes& attrs,
                     Stream stream)>
      run_on_gpu;
};

/// Thread-safe. A name that is registered already is an Error. The name of a built-in op means this op from now on, in
/// new nodes, in files and in `weft::apply`. The functions of <weft/trace.h> and the passes keep the built-in one.
void register_op(const std::string& name, CustomOp op);

}  // namespace weft
