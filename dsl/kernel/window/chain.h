#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/window/interior.h"
#include "dsl/kernel/window/request.h"

namespace weft::window {

enum Axis { across, down };

/// The variables in which stages are defined: one for each axis, and one for each other dimension of the Func.
const std::string& axis_name(Axis axis);
std::string outer_name(int dimension);
Expr variable(const std::string& name);

/// A read of a stage, at a constant distance from the point that is being computed.
struct Tap {
  int stage = 0;
  std::array<int, 2> offset = {0, 0};  ///< By axis.

  auto operator<=>(const Tap&) const = default;
};

Expr tap_expr(const Halide::Type& type, const Tap& tap);
std::optional<Tap> as_tap(const Expr& expr);
/// The distinct taps in an expression.
std::vector<Tap> taps_in(const Expr& expr);

/// If the expression reads an input or a stored Func, returns that call.
const ir::Call* as_buffer_read(const Expr& expr);

/// A boundary condition between two stages, along one axis.
struct Border {
  Axis axis = across;
  Expr index;         ///< Where the source is read.
  Interior interior;  ///< Its offset is 0.
};

/// A value that a lane computes once for each of its columns in each row. It is a Func's value, or a part of a
/// definition that joins two taps. Parts that differ only in their row are one stage, so a row's sum is made once.
struct Stage {
  Expr value;        ///< In taps of earlier stages, coordinates and reads of buffers.
  std::string func;  ///< In whose definition it first appears.
  /// If it is set, `value` is one tap, and is right only in the interior.
  std::optional<Border> border;
};

struct Chain {
  std::vector<Stage> stages;  ///< Producers first.
  std::vector<Tap> results;   ///< One for each of the Func's values.
  /// The Funcs that have become stages, with the number of planes of each. Any others are computed where they are read.
  std::map<std::string, int> members;
};

/// Whether a window reads this Func from memory.
bool is_stored(const ir::Function& func);

/// Takes in all the Funcs between the requested one and those that are stored. They must have no updates.
Chain read_chain(const Request& request, const FuncGraph& graph);

}  // namespace weft::window
