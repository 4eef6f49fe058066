#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dsl/graph/partition/partition.h"

namespace weft::fusion {

/// A lane with more terms than this is summed in f64, where the target has that.
constexpr int longest_f32_sum = 1024;

/// A part on its own, under names that depend on nothing outside it. Lowering and the schedules read only this.
struct Body {
  /// An argument of the kernel, a constant in its code, or the output of a node.
  struct Value {
    std::string name;  ///< As in `in0` or `add_3`. A constant has none.
    TensorType type;
    std::optional<Layout> argument;
    std::optional<double> immediate;
    const Node* node = nullptr;
    std::size_t output = 0;  ///< Which of the node's.
    std::vector<int> inputs;
    Attributes attrs;           ///< The node's.
    Access access;              ///< Empty unless the node is a member of the part.
    std::size_t reduced = 0;    ///< The number of axes along which it reduces several terms.
    int lanes = 0;              ///< Not 0 if there is such an axis.
    bool is_costly = false;     ///< As in op_cost.h.
    bool is_clamped = false;    ///< It reads an input at a clamped coordinate, as a concat does.
    bool is_centre = false;     ///< As in centres.h.
    bool orders_zeros = false;  ///< It chooses among floats, and must tell -0 from +0 as it does.

    bool is(graph::OpKind kind) const { return node != nullptr && graph::kind_of(*node) == kind; }

    /// Whether it is an argument at a multiple of 16 bytes from the start of its buffer, which a Program aligns.
    bool is_aligned() const;
  };

  /// The row of a state at which an output starts, where the kernel must find that itself.
  struct Position {
    int value;
    Dim last;
    Dim stride;
    bool is_guarded = true;  ///< Nothing is stored unless the row lies from 0 to `last`.
  };

  struct Output {
    std::string name;
    int value;
    Layout layout;
    std::optional<Position> position;
  };

  std::vector<Value> values;  ///< Each after its inputs.
  std::vector<Output> outputs;
  Dims shape;  ///< Each Access refers to its axes. The outputs have its long ones.
  std::optional<std::set<int>> row_axes;
  bool has_matmul = false;
  bool has_scan = false;
  bool on_tensor_cores = false;
  bool fuses_terms = false;       ///< A product that only sums read may be part of a fused multiply-add.
  bool rounds_once = true;        ///< If not, a number goes to a half by way of f32.
  bool pads_rows = false;         ///< Its matmul has a symbolic number of rows, and may compute more.
  bool has_mixed_shapes = false;  ///< It is pointwise, and each output has a shape of its own.

  /// If not 1, each row gives one result, and the rows are cut into this many runs that go side by side. A core reads
  /// several streams of memory faster than one. The Funcs that follow the rows then have a last Var, `stream`.
  int streams = 1;

  /// The outputs get an outermost dimension of extent 1 if they would have no other, or no other outside a row.
  bool has_spare_dimension() const;

  /// A value's node, with the types that it has here.
  graph::TypedNode typed_node(const Value& value) const;
};

Body body_of(const Graph& graph, const Layouts& layouts, const Part& part, const PlanOptions& options);

/// What the Funcs call a dimension: x is the innermost.
std::string var_name(std::size_t dimension);

}  // namespace weft::fusion
