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

/// How one index of a read depends on the reader's variables.
struct Index {
  int dimension = -1;    ///< The reader's dimension whose Var it uses, or -1.
  bool is_same = true;   ///< Whether it is that Var alone, or uses no pure Var and no data.
  bool is_shift = true;  ///< As `is_same`, but the Var may have a constant offset.
  bool follows_reduction = false;
};

/// All that one stage reads of one node.
struct Read {
  int node = 0;
  int stage = 0;  ///< 0 for the pure definition.
  int sites = 1;  ///< The number of reads for each point of the stage.
  std::vector<Index> indices;
};

struct Update {
  std::vector<int> dimensions;   ///< The Func's dimensions that it loops over.
  std::vector<Loop> reductions;  ///< Innermost first.
  bool is_in_place = false;      ///< Whether it loops over every dimension, which scans and histograms do not.
  bool can_factor = false;       ///< Whether it is associative and commutative, apart from rounding.
};

/// A Func, an input, or a wrapper that `in()` would make of one.
struct FuncNode {
  enum class Kind {
    func,
    input,
    staging,  ///< A wrapper of an input, or of an update's operand.
    result,   ///< A wrapper of a reduction, in whose loops the accumulators can stay in registers.
  };
  Kind kind = Kind::func;
  std::string name;
  std::string binding;  ///< For a wrapper, the statement that makes it.
  std::vector<Loop> dimensions;
  std::vector<Update> updates;
  std::vector<Read> reads;
  int element_bytes = 4;
  double operations = 0;  ///< For each point of its last stage.
  bool is_float = false;
  bool is_output = false;
  bool is_extern = false;
  bool is_padded = false;        ///< Whether its first dimension can grow without reading past an input.
  bool is_bounded = true;        ///< Whether its region is finite. If not, it can only be inlined.
  bool decides_index = false;    ///< Whether its rounding can change where something is read or written.
  std::string matrix_directive;  ///< "tensor_core" or "flash_attention", if either matches it.
  std::set<int> matrix_members;  ///< The nodes that the kernel of that directive computes.

  double points() const;
  double points_of(int stage) const;
  /// The names of a stage's reduction loops, innermost first.
  std::vector<std::string> reduction_names(int stage) const;
  double bytes() const { return points() * element_bytes; }
};

struct Outline {
  std::vector<FuncNode> nodes;  ///< Producers first.
  std::set<std::string> taken;  ///< Names that a schedule cannot give to anything new.
  Machine machine;
  int vector_bytes = 32;
  bool has_clamps = false;  ///< Whether some read is clamped, as a boundary condition does.

  /// Makes an identifier of `wanted`, and appends underscores until it is neither taken nor reserved.
  std::string new_name(std::string wanted) const;
};

Outline outline_of(const Task& task);

}  // namespace weft::tune
