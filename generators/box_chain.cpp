#include <Halide.h>

#include <string>

#include "ops/image.h"

namespace weft {
namespace {

/// Several 3×3 means in a row. Only the input is padded.
class BoxChain : public Halide::Generator<BoxChain> {
 public:
  GeneratorParam<int> stages{"stages", 4, 1, 64};  // The output is the last of these stages.
  Input<Buffer<void, 3>> input{"input"};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), c("c");
    const auto mean = [&](const Func& f) {
      const auto row = [&](const Expr& at) { return f(x - 1, at, c) + f(x, at, c) + f(x + 1, at, c); };
      return (row(y - 1) + row(y) + row(y + 1)) * (1.0f / 9);
    };
    Func last = ops::pad(input, x, y, c);
    for (int i = 0; i < stages - 1; ++i) {
      Func stage("stage_" + std::to_string(i));
      stage(x, y, c) = mean(last);
      last = stage;
    }
    output(x, y, c) = ops::round_to(input.type(), mean(last));
    ops::keep_shape(input, output);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::BoxChain, box_chain)
