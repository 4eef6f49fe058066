// Chains of stencils as users write them, each from `input` to `output` in x, y and c.

#include <Halide.h>

#include <string>

namespace weft::test {
namespace {

using namespace Halide;

template <class Derived>
class Stencil : public Generator<Derived> {
  Stencil() = default;
  friend Derived;

 protected:
  template <class In, class Out>
  static void keep_shape(In& input, Out& output) {
    for (int d = 0; d < 3; ++d) {
      input.dim(d).set_min(0);
      output.dim(d).set_bounds(0, input.dim(d).extent());
    }
  }

  Var x{"x"}, y{"y"}, c{"c"};
};

/// Uneven stencils in a row, with a border around the input, or around every stage.
class Bordered : public Stencil<Bordered> {
 public:
  GeneratorParam<std::string> border{"border", "edge"};
  GeneratorParam<bool> each{"each", false};
  GeneratorParam<int> steps{"steps", 3};
  Input<Buffer<void, 3>> input{"input"};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    Func last = input;
    for (int i = 0; i < steps; ++i) {
      const Func from = i == 0 || each ? with_border(last) : last;
      Func step("step_" + std::to_string(i));
      const Expr three = cast(input.type(), 3);
      step(x, y, c) = from(x - 2, y + 1, c) - three * from(x + 1, y, c) + max(from(x, y - 1, c), from(x - 1, y - 1, c));
      last = step;
    }
    output(x, y, c) = last(x, y, c);
    keep_shape(input, output);
  }

 private:
  Func with_border(const Func& f) {
    const Region image = {{0, input.width()}, {0, input.height()}, {0, input.channels()}};
    const std::string& kind = border;
    if (kind == "edge") return BoundaryConditions::repeat_edge(f, image);
    if (kind == "mirror") return BoundaryConditions::mirror_image(f, image);
    if (kind == "interior") return BoundaryConditions::mirror_interior(f, {image[0], image[1], {Expr(), Expr()}});
    if (kind == "wrap") return BoundaryConditions::repeat_image(f, image);
    return BoundaryConditions::constant_exterior(f, cast(input.type(), 7), image);
  }
};

/// Reductions over small windows, weights from a table, and a border that the later stages read far beyond.
class Weighted : public Stencil<Weighted> {
 public:
  Input<Buffer<float, 3>> input{"input"};
  Output<Buffer<float, 3>> output{"output"};

  void generate() {
    const RDom r(-2, 5, -1, 3, "r");
    RDom around(-1, 3, -1, 3, "around");
    around.where(around.x != around.y);
    Buffer<float> weights(5, 3);
    weights.set_min(-2, -1);
    weights.for_each_element([&](int i, int j) { weights(i, j) = 0.125f * static_cast<float>(i + 3 * j + 1); });
    Func first("first"), second("second");
    first(x, y, c) = sum(weights(r.x, r.y) * BoundaryConditions::repeat_edge(input)(x + r.x, y + r.y, c));
    const Func held =
        BoundaryConditions::mirror_image(first, {{0, input.width()}, {0, input.height()}, {Expr(), Expr()}});
    second(x, y, c) = maximum(held(x + around.x, y + around.y, c));
    output(x, y, c) = cast<float>(x - y);
    output(x, y, c) += second(x + around.x, y + around.y, c);
    keep_shape(input, output);
  }
};

/// Channels that mix, a Tuple, a mask, a table that data indexes, and reads that are no stencil.
class Mixed : public Stencil<Mixed> {
 public:
  Input<Buffer<std::uint8_t, 3>> input{"input"};
  Output<Buffer<std::int16_t, 3>> output{"output"};

  void generate() {
    const Func in = BoundaryConditions::repeat_edge(input);
    Func grey("grey"), slope("slope"), is_edge("is_edge"), curve("curve");
    grey(x, y) = cast<std::int16_t>(in(x, y, 0)) + in(x, y, 1) + in(x, y, 2);
    slope(x, y) = {grey(x + 1, y) - grey(x - 1, y), grey(x, y + 1) - grey(x, y - 1)};
    is_edge(x, y) = slope(x, y)[0] > slope(x - 1, y - 1)[1];
    curve(x) = cast<std::int16_t>(x * x / 7);
    output(x, y, c) = select(is_edge(x + 1, y) && !is_edge(x, y - 2), curve(in(x - 1, y, c)), slope(x, y + 1)[1]) +
                      in(x / 2, y, c) + in(y, x, c) + in(x + input.height() / 2, y, c);
    keep_shape(input, output);
  }
};

/// No border, so the output is smaller than the input, and starts at 2.
class Cropped : public Stencil<Cropped> {
 public:
  Input<Buffer<void, 3>> input{"input"};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    output(x, y, c) = input(x - 2, y - 2, c) - input(x + 1, y + 1, c) + input(x, y, c);
    for (int d = 0; d < 3; ++d) {
      input.dim(d).set_min(0);
      output.dim(d).set_bounds(d < 2 ? 2 : 0, input.dim(d).extent() - (d < 2 ? 3 : 0));
    }
  }
};

/// An output that runs far past the border around its one stencil.
class Extended : public Stencil<Extended> {
 public:
  Input<Buffer<float, 3>> input{"input"};
  Output<Buffer<float, 3>> output{"output"};

  void generate() {
    const Func in = BoundaryConditions::repeat_edge(input);
    Func slope("slope");
    slope(x, y, c) = in(x + 1, y, c) - in(x, y - 1, c);
    output(x, y, c) = slope(clamp(x - 1, 0, 40), y, c) + slope(clamp(x + 1, 0, 40), y + 1, c);
    keep_shape(input, output);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Bordered, bordered_steps)
HALIDE_REGISTER_GENERATOR(weft::test::Weighted, weighted_steps)
HALIDE_REGISTER_GENERATOR(weft::test::Mixed, mixed_steps)
HALIDE_REGISTER_GENERATOR(weft::test::Cropped, cropped_step)
HALIDE_REGISTER_GENERATOR(weft::test::Extended, extended_step)
