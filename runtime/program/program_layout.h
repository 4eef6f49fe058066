#pragma once

#include <HalideRuntime.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/program/program_plan.h"

namespace weft {

/// A ProgramPlan evaluated for one value of each symbol. It holds everything that a call needs except the addresses.
struct ProgramLayout {
  struct View {
    int buffer = 0;  ///< For an empty view, a spare buffer of scratch memory that follows those of the plan.
    DType type = DType::f32;
    std::size_t offset = 0;  ///< In bytes.
    Shape shape;
    Shape strides;
    std::vector<halide_dimension_t> dimensions;  ///< Only for a kernel's argument.
  };

  struct StoreOffset {
    std::size_t output = 0;
    View position;
    std::size_t row_bytes = 0;
  };

  struct Range {
    int buffer = 0;
    std::size_t offset = 0, bytes = 0;
  };

  struct Step {
    bool is_skipped = false;
    std::optional<Kernel> kernel;
    std::vector<View> inputs;
    std::vector<std::uint64_t> scalars;  ///< The bits of each, at the start of its word.
    std::vector<View> outputs;
    std::vector<StoreOffset> store_offsets;
    std::vector<Range> read_ahead;  ///< What its first kernel on a GPU fetches while it waits for the one before.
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
  /// The intermediate buffers, each with its offset in one block of scratch memory. Buffers that are never live at the
  /// same time may overlap.
  std::vector<std::pair<int, std::size_t>> scratch;
  std::size_t scratch_bytes = 0;
};

/// Values that make a tensor too large for a kernel are an Error. It may compile the `empty_variant` of a step.
ProgramLayout lay_out_program(const ProgramPlan& plan, const DimValues& dims);

/// Gives the steps their `read_ahead`, from the weights and the other inputs that no earlier step has read.
void plan_read_ahead(const ProgramPlan& plan, ProgramLayout& layout);

/// Runs the steps, and fills the outputs. `buffers` has the address of each input and constant, and room for the
/// rest. `outputs` has dense memory for each output in the order of their names, or null for one that needs no copy.
void run_steps(const ProgramPlan& plan, const ProgramLayout& layout, std::span<std::byte*> buffers,
               std::span<std::byte* const> outputs, Stream stream);

}  // namespace weft
