// Algorithms whose loops are hard to count.

#include <Halide.h>

#include "generators/ops/arguments.h"

namespace weft::test {
namespace {

/// Sums over a triangle.
class RunningSum : public Halide::Generator<RunningSum> {
 public:
  Input<Buffer<float, 1>> input{"input"};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Halide::RDom r(0, input.width(), "r");
    r.where(r <= x);
    output(x) = 0.0f;
    output(x) += input(r);
    ops::start_at_zero(input, {64});
    ops::set_shape(output, {input.width()}, {64});
  }
};

/// A scan along each row.
class PrefixSum : public Halide::Generator<PrefixSum> {
 public:
  Input<Buffer<float, 2>> input{"input"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    const Halide::RDom r(1, input.width() - 1, "r");
    output(x, y) = input(x, y);
    output(r, y) += output(r - 1, y);
    ops::start_at_zero(input, {64, 64});
    ops::set_shape(output, {input.width(), input.height()}, {64, 64});
  }
};

/// The data decides which steps run.
class CountBright : public Halide::Generator<CountBright> {
 public:
  Input<Buffer<float, 1>> input{"input"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Halide::RDom r(0, input.width(), "r");
    r.where(input(r) > cast<float>(x) / 4);
    output(x) = 0;
    output(x) += r;
    ops::start_at_zero(input, {64});
    ops::set_shape(output, {4}, {4});
  }
};

/// Its indices pass through floats.
class Shrink : public Halide::Generator<Shrink> {
 public:
  Input<Buffer<float, 2>> input{"input"};
  Input<float> scale{"scale", 1.37f};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    Func edged("edged"), columns("columns");
    edged(x, y) = input(clamp(x, 0, input.width() - 1), clamp(y, 0, input.height() - 1));
    const Expr left = cast<int>(floor(x * scale)), top = cast<int>(floor(y * scale));
    columns(x, y) = edged(x, top) + edged(x, top + 1);
    output(x, y) = columns(left, y) + columns(left + 1, y);
    ops::start_at_zero(input, {64, 64});
    ops::set_shape(output, {input.width(), input.height()}, {64, 64});
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::RunningSum, running_sum)
HALIDE_REGISTER_GENERATOR(weft::test::PrefixSum, prefix_sum)
HALIDE_REGISTER_GENERATOR(weft::test::CountBright, count_bright)
HALIDE_REGISTER_GENERATOR(weft::test::Shrink, shrink)
