// Products of 8-bit operands, as a user would write them. `a` is M×K and `b` is N×K.

#include <Halide.h>

#include <string>

namespace {

using Halide::Expr;
using Halide::RDom;
using Halide::Var;

/// The scales are for a whole "tensor", for each "row", or for each "block" of 1×128 of a and 128×128 of b.
class Scaled : public Halide::Generator<Scaled> {
 public:
  GeneratorParam<std::string> by{"by", "row"};
  Input<Buffer<void, 2>> a{"a"}, b{"b"};
  Input<Buffer<float, 2>> a_scale{"a_scale"}, b_scale{"b_scale"};
  Output<Buffer<Halide::bfloat16_t, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k");
    const Expr scales = by.value() == "tensor" ? a_scale(0, 0) * b_scale(0, 0)
                        : by.value() == "row"  ? a_scale(0, m) * b_scale(0, n)
                                               : a_scale(m, k / 128) * b_scale(k / 128, n / 128);
    Func product("product");
    product(n, m) += cast<float>(a(k, m)) * cast<float>(b(k, n)) * scales;
    output(n, m) = cast<Halide::bfloat16_t>(product(n, m));
  }
};

class Integers : public Halide::Generator<Integers> {
 public:
  Input<Buffer<void, 2>> a{"a"}, b{"b"};
  Output<Buffer<int, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k");
    Func product("product");
    product(n, m) += cast<int>(a(k, m)) * cast<int>(b(k, n));
    output(n, m) = product(n, m);
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Scaled, scaled)
HALIDE_REGISTER_GENERATOR(Integers, integers)
