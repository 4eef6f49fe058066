#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/tensor_core/support.h"

namespace weft::tensor_core {

/// The axes of a batched product: row is m, column is n and depth is k. A matched product's expressions are written in
/// variables for these axes and for its accumulators.
namespace axis {
inline constexpr int row = 0, column = 1, first_batch = 2, depth = first_batch + max_batch_dimensions,
                     count = depth + 1;
}

Expr axis_variable(int axis);
Expr accumulator_variable(int product);
/// The number of the axis or the accumulator, if the expression is such a variable.
std::optional<int> as_axis(const Expr& expr);
std::optional<int> as_accumulator(const Expr& expr);

/// An expression for each axis.
using Point = std::array<Expr, axis::count>;

/// `expr` with the point's values in place of the axes. An axis with no value stays.
Expr at_point(const Expr& expr, const Point& point);

/// `expr` with `replacement` in place of whatever equals `part`.
Expr replaced(const Expr& part, const Expr& replacement, const Expr& expr);

inline bool multiplies_exactly(const Halide::Type& type) {
  return dtype_of(type) && multiplies_exactly(*dtype_of(type));
}

/// Whether an expression uses no axis, accumulator or load, so that the host can evaluate it before the launch.
bool is_launch_constant(const Expr& expr);
bool moves_along(const Expr& expr, int axis);

/// Null unless the expression reads an input or a Func.
const ir::Call* as_load(const Expr& expr);

/// A read or a write of a buffer, whose indices are expressions in the axis variables.
class BufferAccess {
 public:
  explicit BufferAccess(Expr call);

  const ir::Call& call() const { return *call_.as<ir::Call>(); }
  /// Whether each index has a constant stride along each axis. The next three functions require this.
  bool is_affine() const { return affine_; }
  bool follows(int axis) const;
  /// Whether a step along the axis is a step to the next element in memory.
  bool is_contiguous(int axis) const;

  /// The words of a `matrix::View` that starts at `origin`.
  std::vector<Expr> view(const Point& origin, int rows, int columns) const;

  /// The address that indices of zero would have, followed by the buffer's strides. The access need not be affine.
  std::vector<Expr> layout() const;

 private:
  Expr field(const char* getter, int dimension) const;
  Expr address_of(const std::vector<Expr>& indices) const;

  Expr call_;
  bool affine_ = true;
  std::vector<Point> steps_;  ///< For each index, its step along each axis.
};

}  // namespace weft::tensor_core
