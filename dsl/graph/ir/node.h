#pragma once

#include <weft/error.h>

#include <exception>
#include <string>
#include <vector>

#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/op.h"

namespace weft::graph {

/// A name as it is, or in quotes and with escapes if it holds more than letters, digits, `_` and `.`.
std::string shown(const std::string& name);

/// As in "node z (add)".
std::string describe_node(const Node& node);

/// Throws the exception that is being handled again, as an Error whose message starts with `place`.
[[noreturn]] void rethrow_at(const std::string& place);

/// Runs `work`, and names `place` in any Error that it throws.
template <class Work>
auto at_place(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    rethrow_at(place);
  }
}

/// Runs `work`, and names the node in anything that it throws.
template <class Work>
decltype(auto) at_node(const Node& node, const Work& work) {
  try {
    return work();
  } catch (const std::exception&) {
    rethrow_at(describe_node(node));
  }
}

/// Throws unless the node's op, which must be resolved, accepts an attribute of this name.
void check_attribute_name(const Node& node, const std::string& name);

/// The checks that need no types: the op, the number of inputs and the attributes' names. Replaces other accepted names
/// of the op and of its attributes by the usual ones. Like the rest here, it leaves naming the node to the caller.
void check_node(Node& node);

/// The outputs' types, for a checked node. Makes its attributes normal. It may have no outputs yet.
Types infer_node(Node& node, const Types& inputs);

/// Runs a node with normal attributes in the interpreter, on tensors that are dense and on the CPU.
std::vector<Tensor> interpret_node(const Node& node, const std::vector<Tensor>& inputs, const Types& outputs,
                                   const DimValues& dims = {});

}  // namespace weft::graph
