#pragma once

#include <weft/kernel_group.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dsl/graph/partition/access.h"
#include "dsl/graph/partition/layouts.h"
#include "dsl/graph/partition/primitives.h"

namespace weft::fusion {

class WantedParts;

/// Nodes that run as one kernel. Its outputs have one shape, unless it is a user's op or was fused horizontally.
struct Part {
  /// The nodes, by position, each with how it is read. Views that strides can express belong to no part.
  std::map<int, ValueAccess> members;
  std::vector<Boundary> outputs;
  Dims shape;
  /// Set if it has reductions: the outputs' axes that index their results. A row is one point on these axes, and each
  /// reduction is computed once for each row. On a GPU so is a short reduction that gives a single result.
  std::optional<std::set<int>> row_axes;
  std::vector<const Node*> matmuls;
  bool has_scan = false;  ///< Or a staged op, which fuses as a scan does.
  bool updates_state = false;
  int line = -1;  ///< Of a plan file, if one asks for the part.

  bool is_pointwise() const { return !row_axes && matmuls.empty() && !has_scan; }
};

/// Gives the parts in an order in which they can run, in linear time. Without fusion, nodes share a part only if they
/// come from one node of the original graph. With `wanted`, it is an Error unless the parts can be those.
std::vector<Part> partition(const Primitives& primitives, const Layouts& layouts, const PlanOptions& options,
                            const WantedParts* wanted = nullptr);

/// Horizontal fusion: joins small pointwise parts, whatever their shapes, that run one after the other, read a buffer
/// in common and do not depend on each other. On a GPU most of such a kernel's time is its launch, so there small parts
/// that read nothing computed are joined too. On the CPU two parts are joined only if the later one updates a state, as
/// happens in each step of decoding.
std::vector<Part> fuse_horizontally(const Graph& graph, const Layouts& layouts, std::vector<Part> parts, bool on_gpu);

/// Whether computing an element of a map again costs more than storing it and reading it back. That is counted from the
/// op's scalar body.
bool is_costly(const Graph& graph, const Node& node);

/// Whether computing a map in each part that reads it moves no more bytes than storing it and reading it back.
bool is_cheaper_to_repeat(const Graph& graph, const Layouts& layouts, const Node& node);

/// Whether a value is neither given to the graph, nor a constant, nor a view of one of those.
bool is_computed(const Graph& graph, const Layouts& layouts, const std::string& value);

/// Whether a value is a constant of one element that a double holds exactly, which kernels have in their code.
bool is_immediate(const Graph& graph, const std::string& value);

}  // namespace weft::fusion
