#include <Halide.h>

#include <vector>

#include "ops/activations.h"
#include "ops/arguments.h"
#include "ops/matmul.h"

namespace weft {
namespace {

using Halide::Buffer;
using Halide::Expr;
using Halide::Func;
using Halide::Var;

/// silu(x·w_gate)·(x·w_up). `x` is M×K or B×M×K, and the weights are K×N.
class Swiglu : public Halide::Generator<Swiglu> {
 public:
  Input<Buffer<void, 3>> x{"x"};
  Input<Buffer<void, 2>> w_gate{"w_gate"};
  Input<Buffer<void, 2>> w_up{"w_up"};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    ops::require_float(x, "x");
    ops::require(w_gate.type() == x.type() && w_up.type() == x.type(), "x, w_gate and w_up must have the same type");
    const Var n("n"), m("m"), batch("batch");
    const Halide::RDom k(0, x.dim(0).extent(), "k");
    const Func gate = ops::contract("gate", {n, m, batch}, x(k, m, batch), w_gate(n, k));
    const Func up = ops::contract("up", {n, m, batch}, x(k, m, batch), w_up(n, k));
    output(n, m, batch) = Halide::cast(x.type(), ops::mul(ops::silu(gate(n, m, batch)), up(n, m, batch)));

    const std::vector<int> estimates = {1024, 1024, 1};
    ops::start_at_zero(x, estimates);
    ops::set_shape(w_gate, {Expr(), x.dim(0).extent()}, estimates);
    ops::set_shape(w_up, {w_gate.dim(0).extent(), x.dim(0).extent()}, estimates);
    ops::set_shape(output, {w_gate.dim(0).extent(), x.dim(1).extent(), x.dim(2).extent()}, estimates);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Swiglu, swiglu)
