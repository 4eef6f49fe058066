#pragma once

#include <optional>

#include "dsl/kernel/window/buffer.h"
#include "dsl/kernel/window/timeline.h"

namespace weft::window {

/// The widest load or store, in bytes.
inline constexpr int widest_access = 16;

/// A read or a write in which a lane's columns are adjacent in memory, away from the borders.
struct Row {
  Buffer buffer;
  std::vector<Expr> point;
  int dimension = 0;  ///< The buffer's, which follows the window's columns.
  int channel = -1;   ///< The buffer's dimension of interleaved channels, if the window has them.
  Expr origin;        ///< The column of the buffer, counted from its start, that the window's column 0 is.
  Expr condition;     ///< On x, under which the read is away from the borders.
  int chunk = 1;      ///< The elements in one access.

  bool is_across(int d) const { return d == dimension || d == channel; }
};

/// Whether every row of every buffer starts on a chunk. If not, the lanes pass words on to bring their columns in line.
enum class Alignment { aligned, shifted };

/// Which of a warp's lanes store. Those before and after supply the halo.
struct Tiling {
  int first_lane = 0;
  int storing_lanes = lanes;
  Expr tiles;  ///< Along a row.
};

/// A window, checked and ready to be emitted. Columns are counted in elements, so an interleaved pixel has several.
struct Plan {
  /// Refuses a chain that a warp cannot hold.
  Plan(const Request& request, const FuncGraph& graph);

  Request request;
  Chain chain;
  std::vector<Buffer> results;
  int channel = -1;  ///< The Func's dimension of interleaved channels, if it has one.
  int channels = 1;
  std::vector<Expr> point;                 ///< The variable for each of the Func's dimensions.
  std::map<int, Row> loads;                ///< By stage.
  std::vector<std::optional<Row>> stores;  ///< By result.

  /// The Func's range along an axis.
  ir::Interval range(Axis axis) const;
  /// Its first column, and their number.
  Expr first_column() const;
  Expr column_count() const;
  Expr strips() const;
  /// The dimensions that are neither an axis nor the interleaved channels, and the number of their points.
  std::vector<int> outer_dimensions() const;
  Expr planes() const;

  Expr is_aligned() const;
  Tiling tiling(Alignment alignment) const;
  /// The condition on the arguments under which the kernel is right.
  Expr fits() const;

 private:
  std::optional<Row> as_row(const Buffer& buffer, const std::vector<Expr>& at) const;
  void find_channels();
  void check_size() const;
};

}  // namespace weft::window
