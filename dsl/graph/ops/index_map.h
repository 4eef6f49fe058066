// An index map says which elements of an operand go into an element of the output. The planner derives from it all that
// it needs to know of an op's indexing: dependences, strides, Halide's coordinates, and the checks of indices.

#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "dsl/graph/ops/op.h"

namespace weft::graph {

/// How the coordinate on one axis of an operand follows from `c`, the coordinate on the output's `axis`.
namespace coordinate {

/// c itself.
struct Same {
  int axis;
};

/// start + step·c, which stays below `stop`. A call is refused if `start` or `stop` is outside the operand.
struct Slice {
  int axis;
  Dim start, stop;
  std::int64_t step;
};

/// c less the sum of `before`, clamped to the operand.
struct Shifted {
  int axis;
  Dims before;
};

/// One `member` of the group that holds c, where the axis is cut into groups of `size`.
struct InGroup {
  int axis;
  int size, member;
};

/// The element that the op reads from its `OpInputs::indices`. It counts from the end if it is negative, and a call is
/// refused if it is out of range.
struct Indirect {
  bool clips = false;  ///< If so, it is instead clamped to the operand.
};

/// Every coordinate of the axis.
struct All {};

/// stride·c - padding + dilation·t, for each t below `size`.
struct Window {
  int axis;
  std::int64_t size, stride, dilation, padding;
  bool may_overhang;  ///< Some of those may lie outside the operand, and then count as the identity.
};

/// Each of the `size` coordinates of group c / `outputs`.
struct OfGroup {
  int axis;
  std::int64_t outputs, size;
};

/// Every coordinate up to and including c.
struct Prefix {
  int axis;
};

}  // namespace coordinate

using Coordinate =
    std::variant<coordinate::Same, coordinate::Slice, coordinate::Shifted, coordinate::InGroup, coordinate::Indirect,
                 coordinate::All, coordinate::Window, coordinate::OfGroup, coordinate::Prefix>;

/// One for each axis of the operand.
using Coordinates = std::vector<Coordinate>;

/// The element at the output's own point, after NumPy's broadcasting.
struct Broadcast {};

/// The element that has the same position in row-major order.
struct RowMajor {};

struct IndexMap {
  std::size_t input;
  std::variant<Broadcast, RowMajor, Coordinates> rule;
  std::size_t output = 0;

  /// The axes of the operand whose coordinates are of one kind, the innermost first.
  template <class Kind>
  std::vector<int> axes_with() const {
    std::vector<int> axes;
    const auto* coordinates = std::get_if<Coordinates>(&rule);
    for (int axis = coordinates ? static_cast<int>(coordinates->size()) : 0; axis-- > 0;) {
      if (std::holds_alternative<Kind>((*coordinates)[axis])) axes.push_back(axis);
    }
    return axes;
  }

  /// The coordinate on one of those axes.
  template <class Kind>
  const Kind& at(int axis) const {
    return std::get<Kind>(std::get<Coordinates>(rule)[axis]);
  }
};

inline bool has_windows(const IndexMap& map) { return !map.axes_with<coordinate::Window>().empty(); }

/// For `std::visit`, which then does not compile unless every kind of rule or of coordinate has its case.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// What index maps and bodies are given of a node.
struct TypedNode {
  const Op& op;
  const Attributes& attrs;
  Types inputs;
  TensorType output;  ///< Any one of them, if there are several.
};

TypedNode typed_node(const Graph& graph, const Node& node);

/// The index maps of a map, a reduction, a contraction or a scan. The other classes have none.
std::vector<IndexMap> index_maps(const TypedNode& node);
inline std::vector<IndexMap> index_maps(const Graph& graph, const Node& node) {
  return index_maps(typed_node(graph, node));
}

/// For an operand of this rank that follows the output on all its axes.
Coordinates same_coordinates(std::size_t rank);

/// The same, but for one axis.
Coordinates same_except(std::size_t rank, int axis, const Coordinate& coordinate);

/// Where the elements of a tensor lie in a buffer.
struct Strided {
  Dim offset;
  Dims strides;
};

/// Where a view's elements lie, given its input's, if its map is affine. That of a reshape is not.
std::optional<Strided> strided_view(const IndexMap& map, const Strided& input, std::size_t output_rank);

/// Non-unit axes of a reshape's input and output that span the same elements, the innermost first.
struct Segment {
  std::vector<int> from;
  std::vector<int> to;
};

/// Cuts a reshape into as many segments as it can.
std::vector<Segment> segments_of(const Dims& from, const Dims& to);

}  // namespace weft::graph
