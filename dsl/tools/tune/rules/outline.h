#pragma once

// What the rules need to know of an algorithm at one size, without Halide's types.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "dsl/tools/tune/task.h"

namespace weft::tune {

struct Loop {
  std::string name;  ///< As a schedule spells it.
  std::int64_t extent = 1;
};

/// How one index of a read moves.
struct Index {
  int dimension = -1;    ///< The reader's that it follows, if any.
  bool is_same = true;   ///< That Var alone, or a constant.
  bool is_shift = true;  ///< The same but for a constant.
  bool follows_reduction = false;
};

/// All that one stage reads of one node.
struct Read {
  int node = 0;
  int stage = 0;  ///< 0 for the pure definition.
  int sites = 1;  ///< Distinct points for each of the stage's.
  std::vector<Index> indices;
};

struct Update {
  std::vector<int> dimensions;   ///< Those that it loops over.
  std::vector<Loop> reductions;  ///< Innermost first.
  bool is_in_place = false;      ///< It loops over every dimension, as no scan or histogram does.
  bool can_factor = false;       ///< Its terms may come in any order, but for rounding.
};

/// A Func, an input, or a copy that `in()` would make of one.
struct Node {
  enum class Kind {
    func,
    input,
    staging,  ///< A copy of an input, or of an update's operand.
    result,   ///< A copy of a reduction, in whose loops the sums can stay in registers.
  };
  Kind kind = Kind::func;
  std::string name;
  std::string binding;  ///< For a copy, the statement that makes it.
  std::vector<Loop> dimensions;
  std::vector<Update> updates;
  std::vector<Read> reads;
  int element_bytes = 4;
  double operations = 0;  ///< In one point of its last stage.
  bool is_float = false;
  bool is_output = false;
  bool is_extern = false;
  bool is_padded = false;        ///< Its first dimension can be widened without reading past an input.
  bool is_bounded = true;        ///< If not, it can only be inlined.
  bool decides_index = false;    ///< Its rounding can change where something is read or written.
  std::string matrix_directive;  ///< "tensor_core" or "flash_attention", if one takes it.
  std::set<int> matrix_members;  ///< The nodes that the kernel of that directive computes.

  double points() const;
  double points_of(int stage) const;
  double bytes() const { return points() * element_bytes; }
};

struct Outline {
  std::vector<Node> nodes;      ///< Producers first.
  std::set<std::string> taken;  ///< Names that a schedule cannot give to anything new.
  Machine machine;
  int vector_bytes = 32;
  bool has_edges = false;  ///< Whether some read is clamped, as a boundary condition does.

  /// `wanted`, or as near as may be, spelt for a schedule.
  std::string new_name(std::string wanted) const;
};

Outline outline_of(const Task& task);

}  // namespace weft::tune
