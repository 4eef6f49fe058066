#include <Halide.h>

#include "ops/image.h"

namespace weft {
namespace {

/// A Gaussian blur down the columns and then along the rows, out to three standard deviations.
class Gaussian : public Halide::Generator<Gaussian> {
 public:
  Input<Buffer<void, 3>> input{"input"};
  Input<float> sigma{"sigma", 2.0f, 0.0f, 1000.0f};  // In pixels.
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    const Var x("x"), y("y"), c("c"), i("i");
    const RDom r(1, cast<int>(ceil(3 * sigma)), "r");
    Func bell("bell"), total("total"), weight("weight"), columns("columns"), rows("rows");
    bell(i) = select(i == 0, 1.0f, exp(cast<float>(i * i) / (-2 * sigma * sigma)));
    total() = 1.0f;
    total() += 2 * bell(r);
    weight(i) = bell(i) / total();

    // The two taps at each distance share a product.
    const Func padded = ops::pad(input, x, y, c);
    columns(x, y, c) = weight(0) * padded(x, y, c);
    columns(x, y, c) += weight(r) * (padded(x, y - r, c) + padded(x, y + r, c));
    rows(x, y, c) = weight(0) * columns(x, y, c);
    rows(x, y, c) += weight(r) * (columns(x - r, y, c) + columns(x + r, y, c));
    output(x, y, c) = ops::saturate_to(input.type(), rows(x, y, c));
    ops::keep_shape(input, output);
    sigma.set_estimate(2.0f);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Gaussian, gaussian)
