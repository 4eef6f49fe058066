#pragma once

#include <weft/dim.h>
#include <weft/kernel.h>
#include <weft/program.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// A Program as the compiler describes it: buffers, and the calls that fill them.
struct ProgramPlan {
  /// Dense elements.
  struct Buffer {
    TensorType type;
    std::string input;               ///< The input that it is, if any.
    std::optional<Tensor> constant;  ///< Its value, if it has one: on the CPU, with any strides.
  };

  /// Some of a buffer's elements. Offsets and strides count elements, and are never negative.
  struct View {
    int buffer = 0;
    Dim offset;
    Dims shape;
    Dims strides;

    bool operator==(const View&) const = default;
  };

  /// Moves an output of a step to the row of a state that an i32 in host memory gives, clamped from 0 to `last`.
  struct Displacement {
    std::size_t output = 0;
    View position;
    Dim stride;
    Dim last;
  };

  /// A call of a kernel, or else of a user's op, whose views are all dense.
  struct Step {
    std::string name;
    std::optional<Kernel> kernel;
    std::function<void(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, Stream stream)> call;
    /// These are a kernel's arguments in its order: the inputs, the symbols as i32 scalars, and the outputs.
    std::vector<View> inputs;
    std::vector<std::string> symbols;
    std::vector<View> outputs;
    std::vector<Displacement> displacements;
    bool is_brief = false;  ///< A launch is much of its time on a GPU. The same for all steps of one kernel.
  };

  /// An input whose elements a node uses as positions along an axis. Kernels would clamp those that are out of range.
  struct Indices {
    std::string input;
    std::string node;  ///< What messages call it.
    TensorType data;
    int axis = 0;
    /// The elements that the node uses, from the dense input. Null if it uses them all.
    std::function<Tensor(const Tensor& input, const DimValues& dims)> select;
  };

  /// An input that a node uses as the position of `count` rows among `capacity`. Kernels would clamp it.
  struct Position {
    std::string input;
    std::string node;  ///< What messages call it.
    Dim count;
    Dim capacity;
  };

  Device device = Device::cpu;
  std::vector<Buffer> buffers;  ///< Each that is neither an input nor a constant is written by one step.
  std::vector<Step> steps;
  std::map<std::string, View> outputs;
  std::vector<Indices> indices;
  std::vector<Position> positions;
  std::vector<std::string> states;  ///< The inputs that steps write.
  /// Refuses inputs with wrong names, types or shapes, and gives the symbols' values. Called once for new shapes.
  std::function<DimValues(const Tensors& inputs)> bind;
};

/// Another plan for the same graph, for the calls in which these symbols have these values.
struct SpecializedPlan {
  DimValues dims;
  ProgramPlan plan;
};

/// Uploads the constants, once for all the plans. Expects of each `bind`, a buffer for every input, and a kernel or a
/// call in every step.
Program make_program(ProgramPlan plan, std::vector<SpecializedPlan> specialized = {});

/// Refuses i32 indices, on the CPU, that are used and lie outside their axis of data with this shape.
void check_index_range(const Tensor& tensor, const ProgramPlan::Indices& use, const Shape& shape,
                       const DimValues& dims);

/// Refuses a position from which `count` rows do not lie within `capacity`.
void check_position(std::int64_t position, std::int64_t count, std::int64_t capacity);

}  // namespace weft
