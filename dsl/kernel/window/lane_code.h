#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft::window {

using Values = std::vector<Expr>;

/// Straight-line code for one lane, written in order.
class Code {
 public:
  /// Computes a value here, and returns its name.
  Expr let(const Expr& value);
  void add(const ir::Stmt& stmt) { lines_.push_back({"", {}, stmt}); }
  /// Returns a name for `count` variables, which last to the end of this code and start as 0.
  std::string registers(const Halide::Type& type, int count);
  ir::Stmt finish() const;

 private:
  struct Line {
    std::string name;
    Expr value;  ///< Of a let, or else the 0 that an allocation starts with.
    ir::Stmt stmt;
    int count = 0;  ///< Of an allocation.
  };
  std::vector<Line> lines_;
};

/// Values that outlive a branch or a loop's iteration.
class Registers {
 public:
  Registers(Code& code, const Halide::Type& type, int count);

  Values get(Code& code) const;
  ir::Stmt set(const Values& values) const;

 private:
  Halide::Type type_;
  int count_;
  std::string name_;
};

/// The unsigned integer in which a value of this type is stored, and the conversions to and from it.
Halide::Type bits_type(const Halide::Type& type);
Expr to_bits(const Expr& value);
Expr from_bits(const Expr& bits, const Halide::Type& type);

/// Values as the 32-bit words that hold them in memory, and back.
Values pack(Code& code, const Values& values);
Values unpack(Code& code, const Values& words, const Halide::Type& type, int count);

/// The value that the lane `distance` further on has. A lane with no such neighbour gets its own. Every lane of the
/// warp must run this.
Expr from_lane(Code& code, const Expr& value, int distance);

/// Takes the lanes' words as one run of memory, and gives each lane those that start `columns` elements later (for a
/// direction of 1) or earlier (for -1). The distance is less than `chunk` elements, and the same in every lane.
Values slide(Code& code, Values words, const Halide::Type& element, const Expr& columns, int chunk, int direction);

}  // namespace weft::window
