// Generators whose inputs need particular values or sizes. The tests load this file as a user's.

#include <Halide.h>

using namespace Halide;

namespace {

/// One input for each way that an integer selects something, and `plain`, which selects nothing.
class Selectors : public Generator<Selectors> {
 public:
  Input<Buffer<float, 1>> table{"table"};
  Input<Buffer<int, 1>> ids{"ids"}, padded{"padded"}, starts{"starts"}, lengths{"lengths"}, choices{"choices"},
      plain{"plain"};
  Input<Buffer<std::int64_t, 1>> pages{"pages"};
  Input<Buffer<std::uint16_t, 1>> promised{"promised"};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var i("i");
    const Expr last = table.width() - 1;
    const RDom window(0, 10), all(table);
    Func shifted("shifted");
    shifted(i) = ids(i) - 1;
    output(i) = table(clamp(shifted(i), 0, last)) + BoundaryConditions::repeat_edge(table)(padded(i)) +
                sum(table(clamp(starts(i) + window, 0, last))) + sum(select(all < lengths(i), table(all), 0)) +
                table(clamp(cast<int>(pages(i / 4)) * 4 + i % 4, 0, last)) +
                table(unsafe_promise_clamped(cast<int>(promised(i)), 0, last)) + mux(choices(i), {1.0f, 2.0f, 4.0f}) +
                select(plain(i) > 100, 1.0f, 0.0f);
  }
};

class Lookup : public Generator<Lookup> {
 public:
  Input<Buffer<int, 1>> table{"table"}, ids{"ids"};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    const Var i("i");
    output(i) = table(clamp(ids(i), 0, table.width() - 1));
    table.set_estimates({{0, 5000}});
    ids.set_estimates({{0, 400}});
  }
};

/// An image, a small filter of the same rank, and a mask at half the resolution.
class Filter : public Generator<Filter> {
 public:
  GeneratorParam<bool> estimated{"estimated", true};
  Input<Buffer<float, 2>> image{"image"}, taps{"taps"}, mask{"mask"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    const RDom r(taps);
    output(x, y) = sum(BoundaryConditions::repeat_edge(image)(x + r.x, y + r.y) * taps(r.x, r.y)) *
                   BoundaryConditions::repeat_edge(mask)(x / 2, y / 2);
    if (estimated) taps.set_estimates({{0, 3}, {0, 5}});
  }
};

/// Its schedule takes whole tiles. The width is a whole number of them at the estimates, and the height is not.
class Tiles : public Generator<Tiles> {
 public:
  Input<Buffer<int, 2>> input{"input"};
  Output<Buffer<int, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    output(x, y) = input(x, y) + input(x, y + 2);
    input.set_estimates({{0, 32}, {0, 32}});
    if (!using_autoscheduler()) output.bound(x, 0, output.width() / 8 * 8).bound(y, 0, output.height() / 8 * 8);
  }
};

class Gain : public Generator<Gain> {
 public:
  Input<Buffer<void, 3>> input{"input"};
  Input<float> gain{"gain", 1};
  Output<Buffer<float, 3>> output{"output"};

  void generate() { output(_) = input(_) * gain; }
};

/// It accepts only some widths, and the number of its output's planes follows from nothing.
class Picky : public Generator<Picky> {
 public:
  GeneratorParam<std::string> widths{"widths", "any"};
  Input<Buffer<float, 2>> input{"input"};
  Output<Buffer<float, 3>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), plane("plane");
    output(x, y, plane) = input(x, y) + plane;
    const Expr width = input.width(), height = input.height();
    if (widths.value() == "multiples") add_requirement(width % 41 == 0 && height % 41 == 0);
    if (widths.value() == "fixed") add_requirement(width == 50 && height == 20);
    if (widths.value() == "obscure") add_requirement(width * width * 7 + height == 17520 && height < 30);
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Selectors, selectors)
HALIDE_REGISTER_GENERATOR(Lookup, lookup)
HALIDE_REGISTER_GENERATOR(Filter, filter)
HALIDE_REGISTER_GENERATOR(Tiles, tiles)
HALIDE_REGISTER_GENERATOR(Gain, gain)
HALIDE_REGISTER_GENERATOR(Picky, picky)
