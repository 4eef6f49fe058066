#include <Halide.h>

namespace {

struct Scaled : Halide::Generator<Scaled> {
  GeneratorParam<int> offset{"offset", 0};
  GeneratorParam<bool> accumulates{"accumulates", false}, cancels{"cancels", false};
  Input<Buffer<std::int16_t, 1>> input{"input"};
  Input<int> gain{"gain"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    const Var x("x");
    if (accumulates) {
      output(x) = Halide::undef<int>();
      output(x) += gain * input(x);
    } else if (cancels) {
      // The sum rounds to a multiple of 1,024, unless fast_math cancels the two constants.
      output(x) = cast<int>((cast<float>(gain * input(x)) + 1e10F) - 1e10F);
    } else {
      output(x) = gain * input(x) + offset;
      output.vectorize(x, 8);
    }
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Scaled, scaled)
