#include <Halide.h>

#include <cstdint>

namespace {

/// An unsharp mask: pushes each pixel away from the weighted mean of its neighbours.
class Sharpen : public Halide::Generator<Sharpen> {
 public:
  Input<Buffer<std::uint8_t, 3>> input{"input"};
  Input<float> amount{"amount", 1.5f};
  Output<Buffer<std::uint8_t, 3>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), c("c");
    Func padded("padded"), across("across"), soft("soft");
    padded(x, y, c) = cast<float>(Halide::BoundaryConditions::repeat_edge(input)(x, y, c));
    across(x, y, c) = (padded(x - 1, y, c) + 2 * padded(x, y, c) + padded(x + 1, y, c)) / 4;
    soft(x, y, c) = (across(x, y - 1, c) + 2 * across(x, y, c) + across(x, y + 1, c)) / 4;
    const Expr sharp = padded(x, y, c) + amount * (padded(x, y, c) - soft(x, y, c));
    output(x, y, c) = cast<std::uint8_t>(clamp(round(sharp), 0, 255));
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Sharpen, sharpen)
