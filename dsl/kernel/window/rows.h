#pragma once

#include "dsl/kernel/window/lane_code.h"
#include "dsl/kernel/window/plan.h"

namespace weft::window {

/// A lane's place in the Func, and how its warp's code differs from that of others.
struct Lane {
  const Plan& plan;
  const FuncGraph& graph;
  Halide::Type index_type;
  Alignment alignment = Alignment::aligned;
  bool is_at_edge = false;  ///< If not, all the columns of the warp are inside every buffer and every border.
  Expr column;              ///< Its first.

  /// An expression at one of the lane's columns and in a row, with its reads of buffers as loads.
  Expr at(const Expr& expr, int offset, const Expr& y) const;
};

/// The condition under which wide accesses serve the columns from `first` to `last`.
Expr is_inside(const Row& row, const Plan& plan, const Expr& first, const Expr& last, Alignment alignment);

/// Reads a stage's rows, some steps before they are needed.
class RowReader {
 public:
  RowReader(Code& code, const Lane& lane, const Row& row);

  /// Starts to load row y into one of the `ahead` slots.
  ir::Stmt request(int slot, const Expr& y) const;
  /// The lane's columns of row y, which was requested into the slot.
  Values take(Code& code, int slot, const Expr& y) const;

 private:
  const Lane& lane_;
  const Row& row_;
  std::vector<Registers> slots_;
  Values chunk_columns_;  ///< In the buffer.
  Expr last_chunk_;       ///< The last that is wholly inside the buffer.
  Expr is_inside_;
};

/// Stores the lane's columns of one of the results in row y, in those lanes where `stores` holds.
void store_row(Code& code, const Lane& lane, int result, const Values& values, const Expr& y, const Expr& stores);

}  // namespace weft::window
