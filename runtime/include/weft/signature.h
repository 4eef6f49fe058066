#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// An integer formula over a call's arguments, such as the extent that an output must have.
struct Formula {
  /// `extent`, `min` and `stride` read dimension `value` of `argument`; `scalar` reads its value.
  /// `div` and `mod` round as Halide's do.
  enum class Op { constant, extent, min, stride, scalar, add, sub, mul, div, mod, minimum, maximum };
  Op op = Op::constant;
  std::int64_t value = 0;
  std::string argument;
  std::vector<Formula> operands;

  bool operator==(const Formula&) const = default;
};

struct Dimension {
  std::optional<Formula> min;            ///< The coordinate of the first element; 0 if absent.
  std::optional<Formula> extent;         ///< What an output or a random input gets, unless the caller gives one.
  std::optional<Formula> stride;         ///< In elements; any if absent.
  std::optional<std::int64_t> estimate;  ///< The generator's guess at the extent.
  bool extent_is_required = false;       ///< The caller may not choose another.

  bool operator==(const Dimension&) const = default;
};

struct Argument {
  enum class Kind { input, scalar, output };
  std::string name;
  Kind kind = Kind::input;
  DType type = DType::f32;
  /// In Halide's order, the innermost first: the reverse of a Tensor's. A tensor of rank 2 may stand for three
  /// dimensions, the last of extent 1 (one channel, or no batch); outputs then drop the dimension that follows it.
  std::vector<Dimension> dimensions;
  bool is_image = false;                ///< Dimensions (x, y, c) are a Tensor's H×W×C, whatever its strides.
  int alignment = 0;                    ///< Of the first element, in bytes; 0 if the type's own will do.
  std::optional<double> default_value;  ///< A scalar's.
  bool is_updated = false;              ///< An input of a graph that is written in place.

  bool operator==(const Argument&) const = default;
};

/// A pipeline's arguments, in the order of its entry point: inputs and scalars, then outputs.
using Signature = std::vector<Argument>;

}  // namespace weft
