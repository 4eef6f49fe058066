#include <Halide.h>

#include <vector>

#include "ops/arguments.h"
#include "ops/indexing.h"

namespace weft {
namespace {

using Halide::Buffer;
using Halide::Expr;
using Halide::Func;
using Halide::Var;

/// Rotary position embedding (RoPE), which rotates each pair of a head's elements by an angle that depends on the
/// token. `x` is batches × heads × tokens × head size, and the tables are tokens × pairs.
class Rope : public Halide::Generator<Rope> {
 public:
  /// Whether pair i is the elements i and i + pairs, and not 2i and 2i + 1.
  GeneratorParam<bool> halves{"halves", false};
  Input<Buffer<void, 4>> x{"x"};
  Input<Buffer<void, 2>> cos{"cos"};
  Input<Buffer<void, 2>> sin{"sin"};
  Output<Buffer<void, 4>> output{"output"};

  void generate() {
    const Var d("d"), token("token"), head("head"), batch("batch");
    const Expr pairs = x.dim(0).extent() / 2, tokens = x.dim(1).extent();
    const std::vector<int> estimates = {128, 1024, 32, 1};
    const auto spread = [&](Input<Buffer<void, 2>>& table) {
      ops::require_float(table, "cos and sin");
      ops::set_shape(table, {pairs, tokens}, {estimates[0] / 2, estimates[1]});
      const ops::Line line = [&](const Expr& pair) { return cast<float>(table(pair, token)); };
      return halves ? ops::concat({line, line}, {pairs, pairs}, d) : line(d / 2);
    };
    const ops::Line element = [&](const Expr& at) { return cast<float>(x(at, token, head, batch)); };
    const ops::Line minus_second = [&](const Expr& pair) { return ops::neg(element(pair + pairs)); };

    ops::require_float(x, "x");
    Func rotated("rotated");
    rotated(d, token, head, batch) =
        halves ? ops::concat({minus_second, element}, {pairs, pairs}, d) : ops::rot_pairs(element, d);
    const Expr straight = ops::mul(element(d), spread(cos));
    const Expr across = ops::mul(rotated(d, token, head, batch), spread(sin));
    output(d, token, head, batch) = cast(x.type(), ops::add(straight, across));

    ops::start_at_zero(x, estimates);
    x.dim(0).set_extent(pairs * 2);
    ops::set_shape(output, {pairs * 2, tokens, x.dim(2).extent(), x.dim(3).extent()}, estimates);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Rope, rope)
