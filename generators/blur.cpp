#include <Halide.h>

#include <cstdint>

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
    // Nine bytes add up exactly in 16 bits, which take half the room of floats and need no conversion.
    const bool has_bytes = input.type() == UInt(8);
    const Func padded = ops::pad(input, x, y, c, has_bytes ? UInt(16) : Float(32));
    Func blur_x("blur_x");
    const Expr row = padded(x - 1, y, c) + padded(x, y, c) + padded(x + 1, y, c);
    blur_x(x, y, c) = has_bytes ? row : row / 3;
    const Expr column = blur_x(x, y - 1, c) + blur_x(x, y, c) + blur_x(x, y + 1, c);
    // The product gives the nearest whole ninth of every sum up to 9 * 255.
    blur_y(x, y, c) = has_bytes ? cast<std::uint8_t>(Halide::mul_shift_right(column + 4, cast<std::uint16_t>(7282), 16))
                                : ops::round_to(input.type(), column / 3);
    ops::keep_shape(input, blur_y);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Blur, blur)
