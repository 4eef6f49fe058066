#include <Halide.h>

#include <string>

namespace {

using namespace Halide;

/// A histogram, a scan of it, and a look-up by the same rounded value.
class Ranks : public Generator<Ranks> {
 public:
  Input<Buffer<float, 2>> input{"input"};
  Output<Buffer<std::int32_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), xi("xi");
    Func level("level"), counts("counts"), below("below");
    level(x, y) = input(x, y) * 10 + 31.7f;
    const RDom r(0, input.width(), 0, input.height(), "r"), b(1, 63, "b");
    counts(xi) = 0;
    counts(clamp(cast<int>(level(r.x, r.y)), 0, 63)) += 1;
    below(xi) = 0;
    below(b) = below(b - 1) + counts(b - 1);
    output(x, y) = below(clamp(cast<int>(level(x, y)), 0, 63));
  }
};

/// A stencil with no boundary condition, divided by a sum over the whole image.
class Shares : public Generator<Shares> {
 public:
  Input<Buffer<float, 2>> input{"input"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    Func root("root"), total("total");
    root(x, y) = sqrt(abs(input(x, y)) * 3 + 1) * input(x + 1, y);
    const RDom r(0, input.width(), 0, input.height(), "r");
    total() = 1.0f;
    total() += abs(input(r.x, r.y));
    output(x, y) = (root(x, y) + root(x + 1, y + 1) + root(x, y + 2)) / total();
  }
};

/// A product of which one operand has a gain, and the other is also summed three times.
class Gained : public Generator<Gained> {
 public:
  Input<Buffer<float, 2>> a{"a"}, b{"b"};
  Input<Buffer<float, 1>> gain{"gain"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k");
    b.dim(1).set_extent(a.width());
    Func scaled("scaled"), product("product"), total("total");
    scaled(n, m) = b(n, m) * gain(m);
    product(n, m) += a(k, m) * scaled(n, k);
    for (int power = 1; power <= 3; ++power) total(m) += pow(a(k, m), power);
    output(n, m) = product(n, m) * total(m);
  }
};

/// Rounds to whole numbers, by a sum that `fast_math` cancels.
class Cancels : public Generator<Cancels> {
 public:
  Input<Buffer<float, 1>> input{"input"};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var x("x");
    output(x) = (4 * input(x) + 0x1.8p23F) - 0x1.8p23F;
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Ranks, ranks)
HALIDE_REGISTER_GENERATOR(Shares, shares)
HALIDE_REGISTER_GENERATOR(Gained, gained)
HALIDE_REGISTER_GENERATOR(Cancels, cancels)
