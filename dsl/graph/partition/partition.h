#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dsl/graph/codegen/plan.h"
#include "dsl/graph/partition/access.h"
#include "dsl/graph/partition/layouts.h"
#include "dsl/graph/partition/primitives.h"

namespace weft::fusion {

/// Nodes that run together. Its outputs have one shape, but for those of a user's op and of small neighbours.
struct Part {
  /// The nodes, by position, each with how it is read. Views that strides can express belong to no part.
  std::map<int, Access> members;
  std::vector<Boundary> outputs;
  Dims shape;
  /// If it has reductions: the outputs' axes that they follow. Each is computed once for each such row, as on a GPU
  /// are short ones that follow no axis.
  std::optional<std::set<int>> row_axes;
  std::vector<const Node*> matmuls;
  bool has_scan = false;
  bool updates_state = false;

  bool is_pointwise() const { return !row_axes && matmuls.empty() && !has_scan; }
};

/// Gives the parts in an order in which they can run, in linear time. Without fusion, nodes share a part only if they
/// share an origin.
std::vector<Part> partition(const Primitives& primitives, const Layouts& layouts, const PlanOptions& options);

/// Whether a value is a constant of one element that a double holds exactly, which kernels have in their code.
bool is_immediate(const Graph& graph, const std::string& value);

}  // namespace weft::fusion
