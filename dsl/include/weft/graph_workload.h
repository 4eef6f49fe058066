#pragma once

#include <weft/argument_files.h>
#include <weft/graph.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// Each field has the meaning of the flag of `weft graph` that its comment names, and errors and hints use that name.
struct GraphWorkloadOptions {
  /// --type: that of random inputs whose type the graph leaves open and their use does not decide. The default is f32.
  std::optional<DType> type;
  DimValues dims;                        ///< -D: the values of the symbols in the shapes of random inputs.
  Tensors inputs;                        ///< -i, for tensors in memory, by name. No tool changes them.
  std::vector<std::string> input_files;  ///< -i: each is `FILE` or `NAME=FILE`.
  std::uint64_t seed = 1;                ///< Of the random inputs.
  /// Receives each remark that is not an error, such as that an input's file is wider than the graph declares.
  std::function<void(const std::string&)> on_note;
};

/// A graph that has been typed for its inputs, together with those inputs. It is what `check_passes`, `plan_kernels`
/// and `run` work on, and it can serve any number of them.
class GraphWorkload {
 public:
  /// `name` is what errors and pages call the graph.
  explicit GraphWorkload(Graph graph, GraphWorkloadOptions options = {}, std::string name = "the graph");
  /// Reads a graph's file.
  explicit GraphWorkload(const std::filesystem::path& file, GraphWorkloadOptions options = {});

  const std::string& name() const { return name_; }
  /// It is typed, and its symbolic dimensions stay symbolic.
  const Graph& graph() const { return graph_; }
  /// The values of the symbols. Only `inputs` needs them all.
  const DimValues& dims() const { return options_.dims; }
  const Pictures& pictures() const { return pictures_; }

  /// The given tensors, with copies of those that the graph updates in place, or else seeded random ones. Random floats
  /// are standard normal. Random integers cover their type, except that indices and positions are in range, and those
  /// from which indices are computed are zero.
  Tensors inputs() const;

 private:
  void take_given_inputs();
  void type_random_inputs();

  std::string name_;
  Graph graph_;
  GraphWorkloadOptions options_;  ///< Its `inputs` and `dims` come to hold what the files give.
  Pictures pictures_;
};

}  // namespace weft
