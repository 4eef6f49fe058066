#pragma once

#include <weft/graph.h>

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace weft::graph {

/// Makes a typed graph a node at a time, in time that is linear in its size. A node from another graph keeps its op. In
/// a new one a built-in op's name means that op, whatever a user has registered.
class Builder {
 public:
  Builder() = default;
  /// Starts with a typed graph's inputs and parameters and none of its nodes. New names avoid all of that graph's.
  explicit Builder(const Graph& like);

  void add_input(const std::string& name, const TensorType& type);
  void add_param(const std::string& name, const Tensor& value);
  /// Adds a node whose inputs are there already. Checks it, and makes its attributes normal.
  void add(Node node);
  /// Adds a node with one output, under a new name, which it returns.
  std::string add(const std::string& op, std::vector<std::string> inputs, Attributes attrs = {});
  /// Adds a constant of rank 0.
  std::string add_scalar(double value, DType type);

  /// A name such as `stem_7` that no value has.
  std::string new_name(const std::string& stem);
  /// The reference stays valid as the graph grows.
  const TensorType& type_of(const std::string& value) const;

  Graph finish(std::vector<std::string> outputs) &&;

 private:
  GraphParts parts_;
  std::unordered_map<std::string, TensorType> types_;
  std::unordered_set<std::string> taken_;
  int next_name_ = 0;
};

}  // namespace weft::graph
