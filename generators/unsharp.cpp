#include <Halide.h>

#include "ops/image.h"

namespace weft {
namespace {

/// An unsharp mask: the image, plus `amount` times its difference from a 5×5 binomial blur of itself.
class Unsharp : public Halide::Generator<Unsharp> {
 public:
  Input<Buffer<void, 3>> input{"input"};
  Input<float> amount{"amount", 1.0f};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), c("c");
    const auto binomial = [](const auto& at) { return (at(-2) + at(2)) + 4 * (at(-1) + at(1)) + 6 * at(0); };
    const Func padded = ops::pad(input, x, y, c);
    Func blur_x("blur_x"), blur_y("blur_y");
    blur_x(x, y, c) = binomial([&](int d) -> Expr { return padded(x + d, y, c); });
    blur_y(x, y, c) = binomial([&](int d) -> Expr { return blur_x(x, y + d, c); }) * (1.0f / 256);
    output(x, y, c) = ops::saturate_to(input.type(), padded(x, y, c) + amount * (padded(x, y, c) - blur_y(x, y, c)));
    ops::keep_shape(input, output);
    amount.set_estimate(1.0f);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Unsharp, unsharp)
