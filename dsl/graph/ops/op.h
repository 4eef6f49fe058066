// What an op is. Each built-in op is one `Op`, defined in one file of a subfolder here. The build lists those files in
// builtins.h, so a new file needs no entry anywhere.

#pragma once

#include <weft/graph.h>

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "dsl/graph/ir/types.h"

namespace Halide {
struct Expr;
struct Type;
}  // namespace Halide

namespace weft::ops {
struct Reducer;
}

namespace weft::graph {

class Builder;
struct IndexMap;
struct TypedNode;

using TensorList = std::vector<Tensor>;
using Exprs = std::vector<Halide::Expr>;

/// A field that has no default, so that a definition which leaves it out does not compile.
template <class T>
class Required {
 public:
  Required() = delete;
  constexpr Required(T value) : value_(value) {}
  template <class Lambda, class = std::enable_if_t<std::is_empty_v<Lambda> && std::is_convertible_v<Lambda, T>>>
  constexpr Required(Lambda lambda) : value_(lambda) {}

  constexpr operator T() const { return value_; }

 private:
  T value_;
};

struct OpName : std::string_view {
  constexpr OpName(const char* name) : std::string_view(name) {}
};

/// A short list that is complete at compile time, so that ops can be used before `main` starts.
class NameList {
 public:
  constexpr NameList(std::initializer_list<const char*> names) {
    for (const char* name : names) names_.at(size_++) = name;
  }

  const std::string_view* begin() const { return names_.data(); }
  const std::string_view* end() const { return names_.data() + size_; }
  bool contains(std::string_view name) const;

 private:
  std::array<std::string_view, 16> names_{};
  std::size_t size_ = 0;
};

inline constexpr NameList none(std::initializer_list<const char*>{});

/// One input holds a position: the row of the input `among` at which the rows of the input `rows` start. Rows lie along
/// the last axis but one.
struct RowPosition {
  std::size_t input, rows, among;
};

struct OpInputs {
  static constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();

  Required<std::size_t> min, max;
  std::optional<std::size_t> indices;  ///< The input from which a `coordinate::Indirect` is read.
  std::optional<RowPosition> position;
};

/// How a pointwise op's types follow from the promoted type of its inputs.
enum class Typing {
  promoted,
  numeric,     ///< The same, but not for bools.
  integral,    ///< The same, but not for floats.
  floating,    ///< Integers and bools become f32.
  comparison,  ///< The result is a bool.
  select,      ///< The first input is a condition, and takes no part in the promotion.
  cast,        ///< The attribute `type` gives the result's type.
};

/// The element that a kernel is computing.
struct OutputElement {
  const TypedNode& node;
  const Exprs& point;  ///< A coordinate for each axis of the output.
  std::function<Halide::Expr(const Dim&)> expr_of;
};

/// One line of a node's inputs and of its output, along its attribute `axis`.
struct Line {
  const TypedNode& node;
  std::string name;  ///< It starts the name of each Func that is defined for the node.
  /// Each reads an element of an input at a position along the axis, in its compute type.
  std::vector<std::function<Halide::Expr(const Halide::Expr&)>> inputs;
  const Halide::Expr& position;  ///< Of the element that is wanted.
  const Halide::Expr& place;     ///< A Var for a Func's own positions along the axis.
  /// The arguments of such a Func: a position, among the Vars of the other axes.
  std::function<Exprs(const Halide::Expr&)> at;
  std::function<Halide::Expr(const Dim&)> expr_of;
};

/// Combines two values of `type`, and has an identity. It must be associative and commutative, up to rounding. Unless
/// `orders_zeros` is set, nothing can tell which of -0 and +0 it gives when it has to choose between them.
using Combiner = ops::Reducer(const Halide::Type& type, bool orders_zeros);

// The classes of op. Pointwise, View and Indexed are all maps, and differ in what the planner may assume.

/// Its output is the tensor that an attribute holds.
struct Constant {
  Required<const char*> attribute;
};

/// A map whose operands are broadcast to the output. The body gets them in the types that `operand_types` gives, and
/// its result is converted to the output's type.
struct Pointwise {
  Required<Typing> typing;
  Required<Halide::Expr (*)(const Exprs& operands)> body;
};

/// A map that only moves the elements of one input. It has an index map for each output, and costs nothing wherever
/// strides can express that map.
struct View {
  Required<std::vector<IndexMap> (*)(const TypedNode&)> reads;
};

/// Any other map. The body gets one element for each index map, in its compute type.
struct Indexed {
  Required<std::vector<IndexMap> (*)(const TypedNode&)> reads;
  Required<Halide::Expr (*)(const Exprs& elements, const OutputElement& at)> body;
};

/// Combines a term for each element that the `All` and `Window` coordinates of its index map range over. An attribute
/// `initial`, if it accepts one, is one more term.
struct Reduce {
  Required<IndexMap (*)(const TypedNode&)> reads;
  /// `position` counts the terms of one result in row-major order. `type` is that in which the result is computed.
  Required<Halide::Expr (*)(const Halide::Expr& element, const Halide::Expr& position, const Halide::Type& type)> term;
  Required<Combiner*> combiner;
  Required<Halide::Expr (*)(const Halide::Expr& total, const Halide::Expr& count)> finish;
  /// Whether the planner may reduce equal parts of an axis with this op, and then their results with it again. It
  /// sets the attributes `axes` and `keepdims` to do so.
  Required<bool> can_split;
  /// For a node that `term` cannot express, adds other nodes in its place, as `Composite::expand` does, and returns
  /// true.
  Required<bool (*)(Builder&, const Node&)> decompose;
};

/// Sums the products of two operands over the `All` coordinates of the second one's index map. The first one's has as
/// many that are `All`, `Window` or `OfGroup`, in the same order, and is zero where a window overhangs.
struct Contract {
  Required<std::vector<IndexMap> (*)(const TypedNode&)> reads;
};

/// Combines the elements that the one `Prefix` coordinate of its index map ranges over, in the output's compute type.
struct Scan {
  Required<IndexMap (*)(const TypedNode&)> reads;
  Required<Combiner*> combiner;
};

/// Works on whole lines, in Funcs of its own, as a sort does. Each index map has one `All` coordinate, for the axis.
/// With the attribute `any_order`, the float reduction in its Func `<name>_all` may be reordered.
struct Staged {
  Required<std::vector<IndexMap> (*)(const TypedNode&)> reads;
  Required<Halide::Expr (*)(const Line&)> define;
  bool ends_in_update = false;  ///< Whether the result is a plain read of `<name>_all`, which can then be the output.
};

/// Overwrites part of its first input in place, with its second, at the `RowPosition` that its third holds.
struct Scatter {};

/// Is defined by other ops. `expand` adds nodes that give the node's outputs, under the same names.
struct Composite {
  Required<void (*)(Builder&, const Node&)> expand;
};

/// A user's op, whose own functions take the place of `Op::infer` and `Op::reference`.
struct Custom {
  const CustomOp* op;
};

using OpClass =
    std::variant<Constant, Pointwise, View, Indexed, Reduce, Contract, Scan, Staged, Scatter, Composite, Custom>;

/// The alternatives of OpClass, in the same order.
enum class OpKind { constant, pointwise, view, indexed, reduction, matmul, scan, staged, scatter, composite, custom };

void has_one_output(Node& node);

struct Op {
  OpName name;
  /// What NumPy, PyTorch and ONNX call it. Where ops share a name, the number of inputs decides between them.
  NameList aliases = none;
  OpInputs inputs;
  NameList attributes = none;
  /// The checks that need no types.
  void (*check)(Node&) = has_one_output;
  /// The shape rule. Checks the attributes' values, and puts the attributes in their normal form: every default filled
  /// in, axes not negative, each in the alternative that docs/graphs.md gives.
  Required<Types (*)(const Types& inputs, Attributes& attrs)> infer;
  /// Fills dense outputs on the CPU, given normal attributes with no symbols. It shares no code with the class's
  /// functions, so that each checks the other.
  Required<void (*)(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs)> reference;
  OpClass op_class;

  OpKind kind() const { return static_cast<OpKind>(op_class.index()); }

  /// Null if the op is of another class.
  template <class Class>
  const Class* as() const {
    return std::get_if<Class>(&op_class);
  }
};

/// The op of a node in a Graph or a Builder. It lives as long as the process.
const Op& op_of(const Node& node);
inline OpKind kind_of(const Node& node) { return op_of(node).kind(); }

/// For patterns, which know the ops of builtins.h by identity. A user's op of the same name is another op.
inline bool is_op(const Node& node, const Op& op) { return &op_of(node) == &op; }
inline bool is_op(const Node* node, const Op& op) { return node != nullptr && is_op(*node, op); }

/// The type in which values of this type are computed and summed: f32 for f16 and bf16, and otherwise itself.
DType compute_type(DType type);

/// The types to which a pointwise op converts its inputs before it computes. None is f16 or bf16, and arithmetic
/// and comparisons take bools as i32.
std::vector<DType> operand_types(Typing typing, const Types& inputs);

/// Whether the node is pointwise, with this typing.
bool has_typing(const Node& node, Typing typing);

/// Whether there is a node, and it converts f16 or bf16 to f32, which a matmul can do as it loads.
bool is_widening(const Graph& graph, const Node* node);

/// A normal attribute's value.
template <class T>
const T& attr(const Attributes& attrs, const std::string& name) {
  return std::get<T>(attrs.at(name));
}

template <class T>
const T& attr(const Node& node, const std::string& name) {
  return attr<T>(node.attrs, name);
}

/// The normal attribute `axis`.
int axis_attr(const Attributes& attrs);

/// A normal attribute that lists axes.
std::vector<int> axes_attr(const Attributes& attrs, const std::string& name);
inline std::vector<int> axes_attr(const Node& node, const std::string& name) { return axes_attr(node.attrs, name); }

}  // namespace weft::graph
