#pragma once

#include <weft/passes.h>

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ops/op.h"

namespace weft::graph {

/// The graph that a rewrite is making, in which values keep their names unless they are replaced.
class GraphRewriter {
 public:
  explicit GraphRewriter(const Graph& source) : source_(source) {}

  /// The builder is made at the first call, so that a pass which changes nothing copies nothing.
  Builder& builder();
  /// Passes on the source's next node, with its inputs replaced.
  void keep(const Node& node);

  /// Makes the users of one of the current node's outputs read `with`, which has the same type. If that is
  /// a graph output, `with` must be there already.
  void replace(const std::string& output, const std::string& with);
  /// The value that now stands for one of the source's.
  const std::string& current(const std::string& value) const;
  /// Adds a parameter, or else a constant.
  void add_known(const std::string& name, const Tensor& value, bool is_param);

  /// Each of these adds a node unless the value has that type or shape already, and returns the result's name.
  std::string cast(const std::string& value, DType type);
  std::string reshape(const std::string& value, const Dims& shape);
  /// Gives a value the name, the shape and the type of a node's output, and counts that as a change.
  void define_output(const Node& node, const std::string& value);

  void count_change() { ++changes_; }
  PassResult finish() &&;

 private:
  const Graph& source_;
  std::optional<Builder> builder_;
  std::vector<const Node*> kept_;  ///< Before the builder started.
  std::unordered_map<std::string, std::string> replacements_;
  int changes_ = 0;
};

/// A rule is given each node in order, with its inputs replaced. It returns false to keep the node as it is, and true
/// if it has added or replaced each output that is still needed.
using Rule = std::function<bool(GraphRewriter& out, const Node& node)>;

/// Takes time that is linear in the graph's size. If no change is counted, the result is the graph itself.
PassResult rewrite(const Graph& graph, const Rule& rule);

/// Whether a node is what `replace` leaves of a graph output: a reshape that changes nothing but the name.
bool only_names_an_output(const Graph& graph, const Node& node);

/// How often each value is read on the way to the outputs. Being an output counts as a read.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  int of(const std::string& value) const;
  bool is_live(const Node& node) const;
  /// Records that the readers of `result`, which read `value` once, now read `value` itself.
  void bypass(const std::string& result, const std::string& value) { counts_[value] += of(result) - 1; }

 private:
  std::unordered_map<std::string, int> counts_;
};

/// The node that makes a value, if it is of this op.
const Node* made_by(const Graph& graph, const std::string& value, const Op& op);

}  // namespace weft::graph
