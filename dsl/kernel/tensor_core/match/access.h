#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/tensor_core/support.h"

namespace weft::tensor_core {

/// The axes of a batch of products. Once a product is matched, its expressions are in these and in its sums.
namespace axis {
inline constexpr int row = 0, column = 1, first_batch = 2, depth = first_batch + max_batch_dimensions,
                     count = depth + 1;
}

Expr axis_variable(int axis);
Expr sum_variable(int product);
/// Which of the above an expression is.
std::optional<int> as_axis(const Expr& expr);
std::optional<int> as_sum(const Expr& expr);

/// An expression for each axis.
using Point = std::array<Expr, axis::count>;

/// `expr` with the point's values in place of the axes. An axis with no value stays.
Expr at_point(const Expr& expr, const Point& point);

/// `expr` with `replacement` in place of whatever equals `part`.
Expr replaced(const Expr& part, const Expr& replacement, const Expr& expr);

inline bool multiplies_exactly(const Halide::Type& type) {
  return dtype_of(type) && multiplies_exactly(*dtype_of(type));
}

/// Whether the host can work it out before the launch.
bool is_fixed(const Expr& expr);
bool moves_along(const Expr& expr, int axis);

/// Null unless the expression reads an input or a Func.
const ir::Call* as_load(const Expr& expr);

/// A read or a write of a buffer, at indices in the axes.
class Access {
 public:
  explicit Access(Expr call);

  const ir::Call& call() const { return *call_.as<ir::Call>(); }
  /// Whether each index moves by a fixed amount along each axis. What follows holds only if so.
  bool is_affine() const { return affine_; }
  bool follows(int axis) const;
  /// Whether a step along the axis is a step to the next element in memory.
  bool is_contiguous(int axis) const;

  /// The words of a `matrix::View` that starts at `origin`.
  std::vector<Expr> view(const Point& origin, int rows, int columns) const;

  /// For any access: the address that indices of zero would have, and then the strides.
  std::vector<Expr> layout() const;

 private:
  Expr field(const char* getter, int dimension) const;
  Expr address_of(const std::vector<Expr>& indices) const;

  Expr call_;
  bool affine_ = true;
  std::vector<Point> steps_;  ///< Of each index.
};

}  // namespace weft::tensor_core
