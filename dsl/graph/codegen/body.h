#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dsl/graph/codegen/arguments.h"
#include "dsl/graph/partition/partition.h"

namespace weft::fusion {

/// A lane with more terms than this is summed in f64, where the target has that.
constexpr int longest_f32_sum = 1024;

/// A part, detached from its graph: its values have names that depend on nothing outside it, so equal parts have equal
/// bodies. Lowering and the schedules read only this.
struct Body {
  /// An argument of the kernel, a constant in its code, or the output of a node.
  struct Value {
    std::string name;  ///< As in `in0` or `add_3`. A constant has none.
    TensorType type;
    std::optional<ValueLayout> argument;
    std::optional<double> immediate;
    ValueLayout stored;      ///< Where the constant also lies in memory.
    bool is_passed = false;  ///< The constant is read there, as one of the last arguments.
    const Node* node = nullptr;
    std::size_t output = 0;  ///< Which output of the node it is.
    std::vector<int> inputs;
    Attributes attrs;        ///< A copy of the node's attributes.
    ValueAccess access;      ///< Empty unless the node is a member of the part.
    int lanes = 0;           ///< How many partial results it keeps, or 0 if it reduces no axis.
    int usual_lanes = 0;     ///< The same, unless those would leave a GPU idle, so that its schedule splits it instead.
    bool is_costly = false;  ///< Computing it again costs more than storing it.
    bool is_centering = false;  ///< See centering.h.
    bool orders_zeros = false;  ///< It chooses among floats, and must tell -0 from +0 as it does.

    bool is(graph::OpKind kind) const { return node != nullptr && graph::kind_of(*node) == kind; }
    bool is_matmul() const { return is(graph::OpKind::matmul); }

    /// Whether it is an argument at a multiple of 16 bytes from the start of its buffer, which a Program aligns.
    bool is_aligned() const;
  };

  /// The row of a state at which an output starts. It is set only on CUDA, where the kernel reads that row's number
  /// itself. Elsewhere the host offsets the output's address.
  struct Position {
    int value;
    Dim last;
    Dim stride;
    bool is_guarded = true;  ///< Nothing is stored unless the row lies from 0 to `last`.
  };

  struct Output {
    std::string name;
    int value;
    ValueLayout layout;
    std::optional<Position> position;
  };

  std::vector<Value> values;  ///< Each after its inputs.
  std::vector<Output> outputs;
  Dims shape;  ///< The iteration space. The outputs have its non-unit axes, and each `access` refers to them.
  std::optional<std::set<int>> row_axes;  ///< As in Part.
  bool has_matmul = false;
  bool has_scan = false;
  bool on_tensor_cores = false;
  bool fuses_terms = false;       ///< A product that only sums read may be part of a fused multiply-add.
  bool keeps_wide = false;        ///< 16-bit floats are not rounded between nodes.
  bool rounds_once = true;        ///< If not, a conversion to a 16-bit float goes by way of f32.
  bool wraps_inputs = true;       ///< If not, Funcs read the buffers directly.
  bool pads_rows = false;         ///< Its matmul has a symbolic number of rows, and may compute more.
  bool has_mixed_shapes = false;  ///< It is pointwise, and each output has a shape of its own.

  /// If not 1, each row gives one result, and the rows are cut into this many runs, from each of which the kernel takes
  /// one row at a time. A core reads several sequential streams of memory faster than one. The Funcs that are indexed
  /// by row then have a last Var, `stream`, which selects the run.
  int interleaved_rows = 1;

  /// Whether the outputs get an extra outermost dimension of extent 1. A schedule needs that loop if they are scalars,
  /// or are all one row.
  bool has_spare_dimension() const;

  /// Whether a value is a scatter that updates the output itself, and so has no Funcs of its own.
  bool is_in_output(const Value& value) const;

  /// Whether its matmul has more than loads for operands or more than a pointwise epilogue. Only the matcher can then
  /// tell what tensor cores can take of it.
  bool extends_matmul() const;

  /// A value's node, with the types that it has here.
  graph::TypedNode typed_node(const Value& value) const;
};

Body body_of(const Graph& graph, const Layouts& layouts, const Part& part, const PlanOptions& options);

/// The name of a dimension's Var. The innermost is x.
std::string var_name(std::size_t dimension);

/// The opening comment of the schedule file, which says what each Func is.
std::string describe(const Body& body);

/// A key, not meant for people, of all else that decides a body's Funcs and schedule, except its buffers' layouts.
std::string details_of(const Body& body);

/// The kernel's buffers, each with only its non-unit axes.
Operands operands_of(const Body& body);

/// Defines a Func for each node, over its non-unit axes. A reduction adds the Funcs of ops::reduce, a scan
/// `<name>_running`, and a matmul `<name>_a`, `<name>_b` and `<name>_sum`.
Lowered lower_body(const Body& body, const Target& target, bool fast_math);

}  // namespace weft::fusion
