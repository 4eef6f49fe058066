#pragma once

#include <HalideRuntime.h>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/program/program_plan.h"

namespace weft {

/// A ProgramPlan for one value of each symbol: all that a call needs but the addresses.
struct ProgramLayout {
  struct View {
    int buffer = 0;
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
    std::vector<View> inputs;
    std::vector<std::int32_t> symbols;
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

/// Values that leave a tensor empty, or too large for a kernel, are an Error.
ProgramLayout lay_out_program(const ProgramPlan& plan, const DimValues& dims);

}  // namespace weft
