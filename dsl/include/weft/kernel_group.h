#pragma once

#include <weft/algorithm.h>
#include <weft/graph.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// Why a value is stored, and its users are in other groups.
struct Boundary {
  std::string value;
  std::string reason;
};

/// Nodes of a graph that run as one kernel, or one node of a user's op.
struct KernelGroup {
  std::string name;         ///< It follows from what the kernel computes. Groups with one name share a schedule file.
  std::string kind;         ///< "pointwise", "reduction", "scan", "matmul", "tensor_core", "attention" or "custom".
  std::vector<Node> nodes;  ///< Under the graph's names, after the lowering passes.
  std::vector<Boundary> boundaries;    ///< One for each output.
  Dim bytes_moved;                     ///< Read and written.
  Dim bytes_saved;                     ///< What its nodes would move one by one, less that.
  std::optional<Algorithm> algorithm;  ///< Absent for a user's op.
  std::string schedule;                ///< The text of the planned schedule for the algorithm.
  std::filesystem::path file;          ///< Its place in a folder of schedules, if there is one.
};

}  // namespace weft
