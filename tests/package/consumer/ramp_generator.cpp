#include <Halide.h>

namespace {

struct Ramp : Halide::Generator<Ramp> {
  Input<Buffer<float, 1>> input{"input"};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var x("x");
    output(x) = 2 * input(x) + x;
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Ramp, ramp)
