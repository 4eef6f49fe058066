// Algorithms whose bounds and updates are harder on a schedule than a stencil's.

#include <Halide.h>

#include <cstdint>

#include "generators/ops/arguments.h"

namespace weft::test {
namespace {

using Halide::RDom;
using Halide::Tuple;

/// A pure Tuple, and one whose two values are reduced together: the largest near each point, and where it is.
class Peaks : public Halide::Generator<Peaks> {
 public:
  Input<Buffer<std::int16_t, 2>> input{"input"};
  Output<Buffer<std::int32_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    const RDom r(-1, 4, "r");
    Func pair("pair"), peak("peak");
    const Expr value = input(clamp(x, 0, input.width() - 1), clamp(y, 0, input.height() - 1));
    pair(x, y) = Tuple(cast<int>(value), cast<std::uint8_t>(value));
    peak(x, y) = Tuple(Halide::Int(32).min(), 0);
    const Expr next = pair(x + r, y)[0];
    peak(x, y) = Tuple(max(peak(x, y)[0], next), select(peak(x, y)[0] < next, r, peak(x, y)[1]));
    output(x, y) = peak(x, y - 1)[0] + 3 * peak(x, y + 1)[1] + pair(x, y)[1];
    ops::start_at_zero(input, {64, 64});
    ops::set_shape(output, {input.width(), input.height()}, {64, 64});
  }
};

/// Sums along the rows in a Func, and then down the columns in the output itself.
class Scans : public Halide::Generator<Scans> {
 public:
  Input<Buffer<std::uint8_t, 2>> input{"input"};
  Output<Buffer<std::uint32_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    const RDom across(1, input.width() - 1, "across"), down(1, input.height() - 1, "down");
    Func wide("wide"), rows("rows");
    wide(x, y) = cast<std::uint32_t>(input(clamp(x, 0, input.width() - 1), clamp(y, 0, input.height() - 1)));
    rows(x, y) = wide(x, y);
    rows(across, y) += rows(across - 1, y);
    rows(x, y) = rows(x, y) * 3 + wide(x, y + 1);
    output(x, y) = rows(x, y);
    output(x, down) += output(x, down - 1);
    ops::start_at_zero(input, {64, 64});
    ops::set_shape(output, {input.width(), input.height()}, {64, 64});
  }
};

/// Reads at twice and half the pace, backwards, and over a triangle.
class Resample : public Halide::Generator<Resample> {
 public:
  Input<Buffer<std::uint16_t, 2>> input{"input"};
  Output<Buffer<std::uint16_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    RDom r(0, 3, 0, 3, "r");
    r.where(r.x <= r.y);
    Func edged("edged"), small("small"), large("large"), flipped("flipped");
    edged(x, y) = input(clamp(Halide::likely(x), 0, input.width() - 1), clamp(y, 0, input.height() - 1));
    small(x, y) += edged(2 * x + r.x, 2 * y + r.y);
    large(x, y) = small(x / 2, y / 2) * 3 + small((x + 1) / 2, (y - 1) / 2);
    flipped(x, y) = edged(x, y) ^ edged(x + 1, y - 1);
    output(x, y) = large(x, y) + flipped(input.width() - x, input.height() - y) + flipped(x, input.height() - y - 1);
    ops::start_at_zero(input, {64, 64});
    ops::set_shape(output, {input.width(), input.height()}, {64, 64});
  }
};

/// Its output is smaller than its input.
class Crop : public Halide::Generator<Crop> {
 public:
  Input<Buffer<std::uint8_t, 2>> input{"input"};
  Output<Buffer<std::uint8_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    output(x, y) = input(x, y) + input(x + 2, y + 4);
  }
};

/// Its output may have any size.
class Squares : public Halide::Generator<Squares> {
 public:
  Input<Buffer<std::uint8_t, 1>> table{"table"};
  Output<Buffer<std::uint8_t, 1>> output{"output"};

  void generate() {
    const Var x("x");
    output(x) = table(x * x % 7);
  }
};

/// Its functions of a scalar are the same at every point.
class Fade : public Halide::Generator<Fade> {
 public:
  Input<Buffer<float, 1>> input{"input"};
  Input<float> rate{"rate", 0.5f};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Func faded("faded");
    faded(x) = input(x) * exp(rate) + log(rate) * pow(rate, rate);
    output(x) = faded(x);
    ops::start_at_zero(input, {64});
    ops::set_shape(output, {input.width()}, {64});
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Peaks, peaks)
HALIDE_REGISTER_GENERATOR(weft::test::Scans, scans)
HALIDE_REGISTER_GENERATOR(weft::test::Resample, resample)
HALIDE_REGISTER_GENERATOR(weft::test::Crop, crop)
HALIDE_REGISTER_GENERATOR(weft::test::Squares, squares)
HALIDE_REGISTER_GENERATOR(weft::test::Fade, fade)
