// From names to ops. A name is looked up once, when its node is checked, and the node keeps the op that it found. So a
// user's op may take the name of a built-in one without changing the graphs that exist, or what passes make of others.

#pragma once

#include <string>
#include <vector>

#include "dsl/graph/ops/op.h"

namespace weft::graph {

std::vector<std::string> builtin_op_names();

/// Gives a node the op that it names, and that op's usual name, unless it has both already. A registered op comes
/// before a built-in one. An unknown name is an Error with a hint.
const Op& resolve_op(Node& node);

/// The same for a node that Weft itself has made, where a built-in op comes first.
const Op& resolve_builtin_op(Node& node);

/// The name that gives the node's op back when a file is read. While a registered op and a built-in one share a name,
/// they are written `user::NAME` and `weft::NAME`.
std::string op_name_in_files(const Node& node);

}  // namespace weft::graph
