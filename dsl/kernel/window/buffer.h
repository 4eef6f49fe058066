#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft::window {

/// An input, an output or a stored Func, as a kernel addresses it.
struct Buffer {
  /// What a call of an input or a stored Func reads.
  Buffer(const ir::Call& read, const FuncGraph& graph);
  /// Where one of a Func's values is stored.
  Buffer(const ir::Function& func, int value_index, const FuncGraph& graph);

  /// Each is a constant where the schedule fixes it, and otherwise a variable such as `input.stride.1`.
  struct Dimension {
    Expr min, extent, stride;
  };

  std::string name;
  Halide::Type type;
  std::vector<Dimension> dimensions;
  Halide::Parameter parameter;
  Halide::Buffer<> image;

  /// The part of an element's index that one coordinate gives. The coordinate is clamped to the buffer, since the lanes
  /// at the ends of a warp, and the steps of its warm-up, have points that nothing needs.
  Expr offset(int dimension, const Expr& coordinate, const Halide::Type& index_type) const;
  Expr index(const std::vector<Expr>& point, const Halide::Type& index_type) const;

  /// An index counts in elements of the type that is loaded or stored.
  Expr load(const Halide::Type& as, const Expr& index) const;
  ir::Stmt store(const Expr& value, const Expr& index) const;

 private:
  void describe(int rank, const FuncGraph& graph);
  void describe(const ir::Function& func, int value_index, const FuncGraph& graph);
};

}  // namespace weft::window
