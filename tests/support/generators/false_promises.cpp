// An algorithm that lies to Halide about what it reads, so that a legal schedule can make it go wrong.

#include <Halide.h>

#include <cstdint>

namespace weft::test {
namespace {

/// Both promises hold while each Func is computed over just the image. `copied` reads outside the input if it is
/// computed further, and `next` reads one element past each tile of `copied`.
class FalsePromises : public Halide::Generator<FalsePromises> {
 public:
  Input<Buffer<std::uint8_t, 2>> input{"input"};
  Output<Buffer<std::int32_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    const Expr last = input.width() - 1;
    Func copied("copied"), next("next");
    copied(x, y) = cast<int>(input(x, Halide::unsafe_promise_clamped(y, 0, input.height() - 1)));
    next(x, y) = copied(Halide::unsafe_promise_clamped(min(x + 1, last), x, x), y);
    output(x, y) = 2 * next(last - x, y);
    input.dim(0).set_min(0).dim(1).set_min(0);
    output.dim(0).set_bounds(0, input.width()).dim(1).set_bounds(0, input.height());
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::FalsePromises, false_promises)
