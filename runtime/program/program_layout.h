#pragma once

#include <HalideRuntime.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/program/program_plan.h"

namespace weft {

/// A ProgramPlan for one value of each symbol: all that a call needs but the addresses.
struct ProgramLayout {
  struct View {
    int buffer = 0;  ///< For an empty view, a spare buffer of scratch memory that follows those of the plan.
    DType type = DType::f32;
    std::size_t offset = 0;  ///< In bytes.
    Shape shape;
    Shape strides;
    std::vector<halide_dimension_t> dimensions;  ///< Only for a kernel's argument.
  };

  struct Displacement {
    std::size_t output = 0;
    View position;
    std::size_t row_bytes = 0;
  };

  struct Step {
    bool is_skipped = false;
    std::optional<Kernel> kernel;
    std::vector<View> inputs;
    std::vector<std::uint64_t> scalars;  ///< The bits of each, at the start of its word.
    std::vector<View> outputs;
    std::vector<Displacement> displacements;
  };

  struct Check {
    std::size_t step = 0;
    View indices;
    IndexRange range;
  };

  struct Output {
    View view;
    bool is_in_place = false;  ///< The output's tensor is the view's buffer. Otherwise the view is copied at the end.
  };

  DimValues dims;
  std::vector<Shape> shapes;  ///< Of each buffer.
  std::vector<Step> steps;
  std::vector<Output> outputs;  ///< In the order of their names.
  std::vector<Check> checks;
  /// Each other buffer that a step writes, with its offset in one block. Those never live together may overlap.
  std::vector<std::pair<int, std::size_t>> scratch;
  std::size_t scratch_bytes = 0;
};

/// Values that make a tensor too large for a kernel are an Error. It may compile the `empty_variant` of a step.
ProgramLayout lay_out_program(const ProgramPlan& plan, const DimValues& dims);

}  // namespace weft
