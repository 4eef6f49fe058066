// Algorithms in which a scalar input or a predicate decides what is read.

#include <Halide.h>

#include <cstdint>

namespace weft::test {
namespace {

using Halide::RDom;

/// Sums a row over a radius, at a position that a float division gives if `zoomed`.
class RowWindow : public Halide::Generator<RowWindow> {
 public:
  GeneratorParam<bool> zoomed{"zoomed", false};
  Input<Buffer<std::int32_t, 2>> input{"input"};
  Input<int> radius{"radius", 2};
  Output<Buffer<std::int32_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    const RDom r(-radius, 2 * radius + 1, "r");
    Func scaled("scaled"), shifted("shifted"), total("total");
    scaled(x, y) = input(clamp(x, 0, input.width() - 1), clamp(y, 0, input.height() - 1)) % 100;
    shifted(x, y) = scaled(x, y) + 1;
    // The half keeps a quotient far from an integer, where fast_math could round it either way.
    const Expr centre = zoomed ? cast<int>(floor((cast<float>(x) + 0.5f) / (radius + 1))) : Expr(x);
    total(x, y) += shifted(centre + r, y);
    output(x, y) = total(x, y);
    input.dim(0).set_min(0).dim(1).set_min(0);
    output.dim(0).set_bounds(0, input.width()).dim(1).set_bounds(0, input.height());
  }
};

/// A convolution whose zero border is a predicate. Nothing but its indices says how large the output is.
class MaskedWindow : public Halide::Generator<MaskedWindow> {
 public:
  Input<Buffer<std::int32_t, 2>> input{"input"};
  Output<Buffer<std::int32_t, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    RDom r(0, 5, "r");
    r.where(x + r - 2 >= 0 && x + r - 2 < input.width());
    Func scaled("scaled");
    scaled(x, y) = input(x, y) % 100;
    output(x, y) = 0;
    output(x, y) += scaled(x + r - 2, y) * (r + 1);
    input.dim(0).set_min(0);
  }
};

/// Each read finds its index through floats in another way, and none is clamped before `doubled` is read.
class FloatIndices : public Halide::Generator<FloatIndices> {
 public:
  GeneratorParam<int> form{"form", 0};
  Input<Buffer<std::int32_t, 1>> input{"input"};
  Input<float> zoom{"zoom", 3};
  Output<Buffer<std::int32_t, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Func doubled("doubled");
    doubled(x) = input(clamp(x, 0, input.width() - 1)) % 100 * 2;
    const Expr at = (x + 0.5f) / zoom;
    const Expr indices[] = {Halide::saturating_cast<int>(at), cast<int>(lerp(0.0f, 3.0f, at / 3)),
                            cast<int>(exp(log(at)))};
    output(x) = doubled(indices[form]);
    output.dim(0).set_bounds(0, input.width());
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::RowWindow, row_window)
HALIDE_REGISTER_GENERATOR(weft::test::FloatIndices, float_indices)
HALIDE_REGISTER_GENERATOR(weft::test::MaskedWindow, masked_window)
