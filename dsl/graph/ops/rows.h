// What the composite ops share: the checks and references of those that work on rows, and a way to write expansions.
// The references compute in f64, and share nothing with the expansions, so each checks the other.

#pragma once

#include <map>
#include <span>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ops/define.h"
#include "generators/ops/formulas.h"

namespace weft::graph {

void check_float_rows(const TensorType& x);
void softmax_in_place(std::span<double> row);

// What rms_norm and layer_norm share. With `subtracts_mean`, the mean of each row is first subtracted from it.
Types infer_norm(const Types& inputs, Attributes& attrs);
void interpret_norm(const TensorList& inputs, const Tensor& output, const Attributes& attrs, bool subtracts_mean);
void expand_norm(Builder& builder, const Node& node, bool subtracts_mean);

/// Nodes of which each takes the one before as its first input. The last is held back, so that `end` can name it.
class NodeChain {
 public:
  NodeChain(Builder& builder, std::string start) : builder_(builder), value_(std::move(start)) {}

  const std::string& value();

  NodeChain& then(const std::string& op, std::vector<std::string> other_inputs = {}, Attributes attrs = {});

  /// Adds a cast, if the types differ.
  NodeChain& cast(DType from, DType to);

  /// Adds a formula's steps, whose `value` is this chain's and whose rows lie along `axis`. The reductions that
  /// `initials` names start from those values.
  NodeChain& follow(const ops::Formula& formula, std::int64_t axis, std::map<std::string, std::string> values = {},
                    const std::map<std::string, double>& initials = {});

  /// A second chain, from this one's value so far.
  NodeChain branch() { return {builder_, value()}; }

  void end(const Node& original);

 private:
  Builder& builder_;
  std::string value_;
  std::optional<Node> held_;
};

}  // namespace weft::graph
