// Small algorithms that give every directive something to act on.

#include <Halide.h>

#include <cstdint>

#include "generators/ops/activations.h"
#include "generators/ops/arguments.h"

namespace weft::test {
namespace {

using Halide::RDom;

/// `base` feeds both `left` and `right`, which meet in the output.
class Diamond : public Halide::Generator<Diamond> {
 public:
  GeneratorParam<int> divisor{"divisor", 3};
  Input<Buffer<void, 3>> input{"input"};
  Input<float> gain{"gain", 0.7f};
  Output<Buffer<float, 3>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), c("c");
    Func base("base"), left("left"), right("right");
    base(x, y, c) = gain * cast<float>(input(clamp(x, 0, input.width() - 1), clamp(y, 0, input.height() - 1), c));
    left(x, y, c) = (base(x - 1, y, c) + base(x + 1, y, c)) / static_cast<int>(divisor);
    right(x, y, c) = base(x, y - 1, c) * base(x, y + 1, c) + 0.1f;
    output(x, y, c) = left(x, y - 1, c) + left(x, y + 1, c) - right(x, y, c);
    ops::start_at_zero(input, {64, 64, 1});
    ops::set_shape(output, {input.width(), input.height(), input.channels()}, {64, 64, 1});
  }
};

/// A reduction over two dimensions for each x, in the input's type.
class Sums : public Halide::Generator<Sums> {
 public:
  Input<Buffer<void, 2>> input{"input"};
  Output<Buffer<void, 1>> output{"output"};

  void generate() {
    const Var x("x");
    const RDom r(0, input.width(), 0, input.height(), "r");
    Func total("total");
    total(x) = cast(input.type(), 0);
    total(x) += input(r.x, r.y) * cast(input.type(), x + 1);
    output(x) = total(x);
    ops::start_at_zero(input, {64, 64});
    ops::set_shape(output, {input.width()}, {64});
  }
};

/// The data picks the element that is updated, and `chain` depends on the order of its steps.
class Histogram : public Halide::Generator<Histogram> {
 public:
  Input<Buffer<std::uint8_t, 2>> input{"input"};
  Output<Buffer<std::uint32_t, 1>> output{"output"};

  void generate() {
    const Var x("x");
    const RDom r(0, input.width(), 0, input.height(), "r");
    Func counts("counts"), chain("chain");
    counts(x) = cast<std::uint32_t>(0);
    counts(cast<int>(input(r.x, r.y))) += cast<std::uint32_t>(1);
    chain(x) = cast<std::uint32_t>(x);
    chain(x) = chain(x) * 3 + input(r.x, r.y);
    output(x) = counts(x) + chain(x);
    ops::start_at_zero(input, {64, 64});
    ops::set_shape(output, {256}, {256});
  }
};

/// An argmax that keeps the last of its ties, so it is associative and not commutative.
class LastPeak : public Halide::Generator<LastPeak> {
 public:
  Input<Buffer<int, 1>> input{"input"};
  Output<Buffer<int, 0>> output{"output"};

  void generate() {
    const RDom r(0, input.width(), "r");
    Func best("best");
    best() = Tuple(Halide::Int(32).min(), 0);
    best() = Tuple(max(best()[0], input(r)), select(input(r) < best()[0], best()[1], r));
    output() = best()[1];
  }
};

class Maths : public Halide::Generator<Maths> {
 public:
  Input<Buffer<float, 1>> u{"u"}, v{"v"};
  Output<Buffer<float, 1>> exps{"exps"}, logs{"logs"}, pows{"pows"}, tanhs{"tanhs"}, erfs{"erfs"}, relus{"relus"};
  Output<Buffer<float, 1>> roots{"roots"}, cubes{"cubes"}, inverse_squares{"inverse_squares"};

  void generate() {
    const Var x("x");
    exps(x) = Halide::exp(u(x));
    logs(x) = Halide::log(u(x));
    pows(x) = Halide::pow(u(x), v(x));
    tanhs(x) = Halide::tanh(u(x));
    erfs(x) = Halide::erf(u(x));
    relus(x) = ops::relu(u(x));
    roots(x) = Halide::pow(u(x), 0.25F);
    cubes(x) = Halide::pow(u(x), 3.0F);
    inverse_squares(x) = Halide::pow(u(x), -2.0F);
    for (auto* output : {&exps, &logs, &pows, &tanhs, &erfs, &relus, &roots, &cubes, &inverse_squares}) {
      ops::set_shape(*output, {u.width()}, {64});
    }
  }
};

/// `curve` depends on a scalar alone, so it can be kept between runs.
class Lookup : public Halide::Generator<Lookup> {
 public:
  Input<Buffer<std::uint8_t, 1>> input{"input"};
  Input<float> gain{"gain", 1};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Func curve("curve");
    curve(x) = gain * x;
    output(x) = curve(input(x));
    output.dim(0).set_extent(input.width());
  }
};

/// Leaves Halide to make names up, and to tell apart Funcs that share one.
class Nameless : public Halide::Generator<Nameless> {
 public:
  Input<Buffer<float, 1>> input{"input"};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var x;
    const RDom r(0, 3);
    Func last;
    last(x) += input(x) * r;
    for (int i = 0; i < 2; ++i) {
      Func step("step");
      step(x) = last(x) + 1;
      last = step;
    }
    output(x) = last(x);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Diamond, diamond)
HALIDE_REGISTER_GENERATOR(weft::test::Sums, sums)
HALIDE_REGISTER_GENERATOR(weft::test::Histogram, histogram)
HALIDE_REGISTER_GENERATOR(weft::test::LastPeak, last_peak)
HALIDE_REGISTER_GENERATOR(weft::test::Maths, maths)
HALIDE_REGISTER_GENERATOR(weft::test::Lookup, lookup)
HALIDE_REGISTER_GENERATOR(weft::test::Nameless, nameless)
