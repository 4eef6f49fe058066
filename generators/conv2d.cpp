#include <Halide.h>

#include <memory>
#include <vector>

#include "ops/activations.h"
#include "ops/arguments.h"
#include "ops/builtin.h"
#include "ops/matmul.h"

namespace weft {
namespace {

using Halide::Buffer;
using Halide::Expr;
using Halide::Func;
using Halide::Var;

/// A convolution with channels last and a border of zeros. `input` is N×H×W×C, `filter` is K×R×S×(C/groups), and
/// `output` is N×P×Q×K. As in neural networks, the filter is not flipped.
class Conv2d : public Halide::Generator<Conv2d> {
 public:
  GeneratorParam<int> stride{"stride", 1, 1, 1 << 10};
  GeneratorParam<int> pad{"pad", 0, 0, 1 << 20};
  GeneratorParam<int> dilation{"dilation", 1, 1, 1 << 10};
  GeneratorParam<int> groups{"groups", 1, 1, 1 << 20};
  GeneratorParam<bool> relu{"relu", false};
  Input<Buffer<void, 4>> input{"input"};
  Input<Buffer<void, 4>> filter{"filter"};
  Input<Buffer<void, 1>> bias{"bias"};
  Output<Buffer<void, 4>> output{"output"};

  void generate() {
    ops::require_float(input, "input");
    ops::require_float(bias, "bias");
    ops::require(filter.type() == input.type(), "input and filter must have the same type");
    const Var c("c"), x("x"), y("y"), image("image");
    const int group_count = groups, border = pad;
    const Expr width = input.dim(1).extent(), height = input.dim(2).extent();
    const Expr group_inputs = input.dim(0).extent() / group_count, group_outputs = filter.dim(3).extent() / group_count;

    Func padded("padded");
    padded(c, x, y, image) =
        border == 0 ? input(c, x, y, image)
                    : select(x >= 0 && x < width && y >= 0 && y < height,
                             input(c, clamp(x, 0, width - 1), clamp(y, 0, height - 1), image), cast(input.type(), 0));
    const Halide::RDom r(0, group_inputs, 0, filter.dim(1).extent(), 0, filter.dim(2).extent(), "r");
    const auto place = [&](const Var& window, const Expr& tap) { return window * stride + tap * dilation - border; };
    const Expr channel = group_count == 1 ? Expr(r.x) : c / group_outputs * group_inputs + r.x;
    const Func product = ops::contract_short(
        "product", {c, x, y, image}, padded(channel, place(x, r.y), place(y, r.z), image), filter(r.x, r.y, r.z, c));
    const Expr biased = product(c, x, y, image) + cast<float>(bias(c));
    output(c, x, y, image) = cast(input.type(), relu ? ops::relu(biased) : biased);

    const int usual_channels = (64 + group_count - 1) / group_count * group_count;
    const auto windows = [&](const Expr& size, const Expr& taps) {
      return (size + 2 * border - (taps - 1) * dilation - 1) / stride + 1;
    };
    const int usual_size = 56 + 2 * (dilation - 1);
    const int usual_windows = (usual_size + 2 * border - 2 * dilation - 1) / stride + 1;
    ops::start_at_zero(input, {usual_channels, usual_size, usual_size, 1});
    ops::start_at_zero(filter, {usual_channels / group_count, 3, 3, usual_channels});
    filter.dim(0).set_extent(group_inputs);
    if (group_count > 1) {
      input.dim(0).set_extent(group_inputs * group_count);
      filter.dim(3).set_extent(group_outputs * group_count);
    }
    ops::set_shape(bias, {filter.dim(3).extent()}, {usual_channels});
    ops::set_shape(output,
                   {filter.dim(3).extent(), windows(width, filter.dim(1).extent()),
                    windows(height, filter.dim(2).extent()), input.dim(3).extent()},
                   {usual_channels, usual_windows, usual_windows, 1});
  }
};

const ops::Builtin<Conv2d> registered("conv2d");

}  // namespace
}  // namespace weft
