#pragma once

#include <optional>
#include <vector>

#include "dsl/kernel/tensor_core/match/axes.h"

namespace weft::tensor_core {

inline bool multiplies_exactly(const Halide::Type& type) {
  return dtype_of(type) && multiplies_exactly(*dtype_of(type));
}

/// A read or a write of a buffer, whose indices are expressions in the axis variables. A read gives zero wherever it
/// does not `exist`, as beyond a border.
class BufferAccess {
 public:
  explicit BufferAccess(Expr call, Expr exists = ir::const_true());

  /// An operand that is computed from `load`, and perhaps from other loads too. No strides describe it.
  static BufferAccess decoded(const Expr& load, Expr value);

  bool is_decoded() const { return value_.defined(); }
  /// The Expr of a decoded operand, and otherwise the call.
  const Expr& value() const { return is_decoded() ? value_ : call_; }
  const ir::Call& call() const { return *call_.as<ir::Call>(); }
  const Expr& exists() const { return exists_; }
  BufferAccess rewritten(const std::function<Expr(const Expr&)>& rewrite) const;

  /// The buffer's dimensions in the order of memory, the innermost first.
  std::vector<int> storage_order() const;
  /// Whether it exists everywhere, and each index has a constant step along each variable.
  bool is_affine() const;
  bool uses(int variable) const;
  bool follows(int axis) const;
  /// Whether an index reads something that changes along the axis.
  bool is_indirect_along(int axis) const;
  /// Whether a step of the variable is a step to the next element in memory.
  bool is_contiguous(int variable) const;

  /// An index that is any function of the batches, as an expert's number is. It takes the place of a batch axis that
  /// the other indices do not follow.
  struct Choice {
    int dimension, axis;
  };
  std::optional<Choice> choice() const;

  /// Whether a `matrix::View` describes it, at least if the buffer is dense and the region spans it. The next three
  /// functions require this.
  bool is_matrix(const Region& region) const;
  /// The words of that view, which starts at the region's first point.
  std::vector<Expr> view(const Region& region, int rows, int columns) const;
  /// Whether it follows an axis that has several levels, so that its strides may turn out to be uneven.
  bool spans_levels(const Region& region) const;
  /// The launch constant that says whether the view does describe it: each axis has one stride over all its levels.
  Expr has_even_strides(const Region& region) const;

  /// These three are launch constants of 64 bits. The address need not lie inside the buffer.
  Expr address_of(const std::vector<Expr>& indices) const;
  Expr stride(int dimension) const { return field(ir::Call::buffer_get_stride, dimension); }
  Expr min(int dimension) const { return field(ir::Call::buffer_get_min, dimension); }
  /// The nearest index that lies inside the buffer.
  Expr clamped(int dimension, const Expr& index) const;

 private:
  Expr field(const char* getter, int dimension) const;
  Expr variable_stride(int variable) const;
  Expr axis_stride(const Region& region, int axis) const;
  bool has_adjacent_levels(const Region& region, int axis) const;

  Expr call_, exists_, value_;
  std::vector<std::optional<Point>> steps_;  ///< For each index that is affine, its step along each variable.
};

}  // namespace weft::tensor_core
