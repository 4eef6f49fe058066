// A generator with no schedule, into which the tests paste exported ones. No variable has the name of its Func.

#include <Halide.h>

namespace {

struct Pasted : Halide::Generator<Pasted> {
  GeneratorParam<int> choice{"choice", -1};
  Input<Buffer<float, 2>> input{"input"};
  Input<int> gain{"gain", 2};
  Output<Buffer<float, 2>> result{"output"};

  void generate() {
    const Var i("x"), j;
    const RDom window(0, 4, 0, 2, "r"), taps(0, 3);
    Func a("padded"), b("side"), c("side"), d("default"), e;
    a(i, j) = input(clamp(i, 0, input.width() - 1), clamp(j, 0, input.height() - 1));
    b(i, j) = a(i - 1, j) + a(i + 1, j);
    c(i, j) = a(i, j - 1) * a(i, j + 1);
    d(i, j) += b(i + window.x, j + window.y) * c(i, j);
    e(i, j) += d(i, j + taps);
    result(i, j) = e(i, j) * gain;
#if __has_include("pasted.inc")
#include "pasted.inc"
#endif
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Pasted, pasted)
