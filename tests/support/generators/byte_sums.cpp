#include <Halide.h>

#include "generators/ops/arguments.h"

namespace weft::test {
namespace {

/// A product of bytes that lie in fours along k. Each step adds `terms` products, and `mask` narrows those of `a`.
class ByteSums : public Halide::Generator<ByteSums> {
 public:
  GeneratorParam<int> terms{"terms", 1}, mask{"mask", -1};

  Input<Halide::Buffer<void, 3>> a{"a"}, b{"b"};
  Output<Halide::Buffer<int, 2>> sums{"sums"};

  void generate() {
    const Halide::Var n("n"), m("m");
    const Halide::RDom r(0, 4, 0, a.dim(2).extent() / terms.value(), "r");
    Halide::Expr sum = 0;
    for (int term = 0; term < terms; ++term) {
      const Halide::Expr k = r.y * terms.value() + term;
      sum += (cast<int>(a(r.x, n, k)) & mask.value()) * cast<int>(b(r.x, k, m));
    }
    sums(n, m) += sum;
    a.dim(0).set_bounds(0, 4).dim(1).set_stride(4);
    ops::set_shape(sums, {a.dim(1).extent(), b.dim(2).extent()}, {64, 16});
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::ByteSums, byte_sums)
