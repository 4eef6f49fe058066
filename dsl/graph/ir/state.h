#pragma once

#include <weft/graph.h>

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace weft {

struct Graph::State {
  using TypeMap = std::unordered_map<std::string, TensorType>;

  struct Edges {
    const Node* producer = nullptr;
    std::vector<const Node*> users;
    bool is_output = false;
  };

  /// Why a size must not be negative.
  struct Condition {
    const Node* node;
    std::string reason;
  };

  /// Takes parts whose nodes are checked and in order, and the type of every value or of none. Checks the outputs and
  /// the symbols.
  State(GraphParts checked_parts, TypeMap all_types, bool typed);

  static Graph make_graph(GraphParts checked_parts, TypeMap all_types);

  /// An unknown name is an Error.
  const Edges& edges_of(const std::string& value) const;

  GraphParts parts;
  TypeMap types;
  bool is_typed;
  std::unordered_map<std::string_view, Edges> edges;
  /// The symbolic sizes that must not be negative in a call, and that some values of the symbols would make so.
  std::map<Dim, Condition> conditions;

  mutable std::once_flag key_once;
  mutable std::string key;
};

namespace graph {

/// Checks that each value has one source, and puts each node after those whose outputs it reads.
void sort_nodes(GraphParts& parts);

/// A hint for a name that no value has.
std::string suggest_value(const std::string& name, const GraphParts& parts);

/// Each names the input or the parameter in what it throws.
void check_input(const GraphInput& input);
void check_param(const std::string& name, const Tensor& value);

/// Throws for a node with no outputs, which no message could name.
void check_has_outputs(const Node& node);

}  // namespace graph
}  // namespace weft
