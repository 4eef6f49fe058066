#pragma once

// A plan file has a line for each kernel, which lists its nodes by their first outputs.

#include <weft/error.h>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "dsl/graph/partition/partition.h"

namespace weft::fusion {

/// The kernels that a file asks for.
class WantedParts {
 public:
  /// Refuses a name that is not one of the nodes of `planned`, and a file that leaves one of those out.
  WantedParts(const Graph& graph, const std::vector<Part>& planned, std::shared_ptr<const Source> file);

  /// The lines that list a node, by its position.
  const std::set<int>& lines_of(int node) const { return lines_of_.at(node); }
  /// Refuses the first line that is not one of these parts, with the reason.
  void check(const std::vector<Part>& parts) const;

 private:
  struct Line {
    Span span;
    std::map<int, Span> nodes;
  };

  const Graph& graph_;
  std::vector<Line> lines_;
  std::vector<std::set<int>> lines_of_;
};

/// It follows from the graph's nodes and types, and from the options.
std::string plan_file_name(const Graph& graph, const PlanOptions& options);

std::string plan_file_text(const Graph& graph, const std::vector<Part>& parts);

/// The nodes of one kernel, by their first outputs.
using PlanLine = std::vector<std::string>;
std::string plan_file_text(const std::vector<PlanLine>& lines);

}  // namespace weft::fusion
