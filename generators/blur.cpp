#include <Halide.h>

#include "ops/image.h"

namespace weft {
namespace {

/// A horizontal and then a vertical 3-tap mean.
class Blur : public Halide::Generator<Blur> {
 public:
  Input<Buffer<void, 3>> input{"input"};
  Output<Buffer<void, 3>> blur_y{"blur_y"};

  void generate() {
    const Var x("x"), y("y"), c("c");
    const Func padded = ops::pad(input, x, y, c);
    Func blur_x("blur_x");
    blur_x(x, y, c) = (padded(x - 1, y, c) + padded(x, y, c) + padded(x + 1, y, c)) / 3;
    blur_y(x, y, c) = ops::round_to(input.type(), (blur_x(x, y - 1, c) + blur_x(x, y, c) + blur_x(x, y + 1, c)) / 3);
    ops::keep_shape(input, blur_y);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Blur, blur)
