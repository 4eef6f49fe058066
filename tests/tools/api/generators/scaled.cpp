#include <Halide.h>

namespace {

struct Scaled : Halide::Generator<Scaled> {
  GeneratorParam<int> offset{"offset", 0};
  GeneratorParam<bool> accumulates{"accumulates", false};
  Input<Buffer<std::int16_t, 1>> input{"input"};
  Input<int> gain{"gain"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    const Var x("x");
    if (accumulates) {
      output(x) = Halide::undef<int>();
      output(x) += gain * input(x);
    } else {
      output(x) = gain * input(x) + offset;
      output.vectorize(x, 8);
    }
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Scaled, scaled)
