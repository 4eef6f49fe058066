#pragma once

#include <weft/dim.h>
#include <weft/kernel.h>
#include <weft/program.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/tensor/index_range.h"

namespace weft {

/// A Program as the compiler describes it: buffers, and the calls that fill them.
struct ProgramPlan {
  /// An allocation of dense elements: an input, a constant, or a value that a step writes.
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

  /// A dynamic store offset: a step's output starts at the row of a state that the integer `position` gives. The host
  /// reads that integer, once it is checked, and adds it times `stride` to the output's address.
  struct StoreOffset {
    std::size_t output = 0;
    View position;
    Dim stride;
  };

  /// A call of a kernel, or else of a user's op, whose views are all dense.
  struct Step {
    std::string name;
    std::optional<Kernel> kernel;
    std::function<void(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, Stream stream)> call;
    /// These are a kernel's arguments, each kind in the kernel's order. The symbols are i32 scalars.
    /// A quotient counts as a symbol here, so the host does the division and kernels never see it.
    std::vector<View> inputs;
    std::vector<std::string> symbols;
    std::vector<View> outputs;
    std::vector<StoreOffset> store_offsets;
    /// Whether it uses programmatic dependent launch on a GPU. That is
    /// the same for all steps of one kernel.
    bool starts_early = false;

    /// A step whose outputs are all empty is skipped. Otherwise, if one of these extents is 0, the kernel that
    /// `empty_variant` gives runs in place of the usual one. It takes one spare element for each view that is empty.
    Dims may_be_zero;
    std::function<Kernel()> empty_variant;

    /// The kernel is a user's generator. Its signature says where its buffers' coordinates start, and its scalars are
    /// the bits in `scalars`, in place of symbols.
    bool is_generator = false;
    std::vector<std::uint64_t> scalars;
  };

  /// Integers that a node uses as indices or as a position along an axis of `data`. One that is out of range fails the
  /// call. Kernels clamp them too, but only because on a GPU they run whatever the check finds.
  struct Check {
    std::size_t step = 0;  ///< The check runs before this step, the first at which the integers are known.
    View indices;
    std::string node;  ///< What messages call it.
    TensorType data;
    int axis = 0;
    Dim rows;  ///< As in an IndexRange.
  };

  Device device = Device::cpu;
  std::vector<Buffer> buffers;  ///< Each that is neither an input nor a constant is written by one step.
  std::vector<Step> steps;
  std::map<std::string, View> outputs;
  std::vector<Check> checks;     ///< In the order of their steps.
  std::set<std::string> states;  ///< The inputs that steps write.
  /// Refuses inputs with wrong names, types or shapes, and gives the symbols' values. Called once for new shapes.
  std::function<DimValues(const Tensors& inputs)> bind;
};

/// Another plan for the same graph, for the calls in which these symbols have these values.
struct SpecializedPlan {
  DimValues dims;
  ProgramPlan plan;
};

/// Uploads the constants, once for all the plans. Each plan must have its `bind`, a buffer for every input, and a
/// kernel or a call in every step.
Program make_program(ProgramPlan plan, std::vector<SpecializedPlan> specialized = {});

/// What a check asks of its integers for these values of the symbols.
IndexRange range_of(const ProgramPlan& plan, const ProgramPlan::Check& check, const DimValues& dims);

}  // namespace weft
