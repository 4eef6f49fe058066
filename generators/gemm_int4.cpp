#include <Halide.h>

#include "ops/arguments.h"
#include "ops/builtin.h"
#include "ops/matmul.h"

namespace weft {
namespace {

using Halide::Buffer;
using Halide::Expr;
using Halide::Func;
using Halide::Var;

/// a·wᵀ, for weights of four bits. `a` is M×K. `codes` is N×(K/2), with the earlier of two weights in the lower half of
/// each byte. `scales` is N×(K/group), and a weight is its scale times its code less 8.
class GemmInt4 : public Halide::Generator<GemmInt4> {
 public:
  GeneratorParam<int> group{"group", 128, 2, 1 << 20};

  Input<Buffer<void, 2>> a{"a"};
  Input<Buffer<std::uint8_t, 2>> codes{"codes"};
  Input<Buffer<void, 2>> scales{"scales"};
  Output<Buffer<void, 2>> output{"output"};

  void generate() {
    ops::require_float(a, "a");
    ops::require_float(scales, "scales");
    const Var n("n"), m("m"), i("i");
    const int size = group;
    const Expr depth = a.dim(0).extent(), columns = codes.dim(1).extent();

    Func weights("weights");
    const Expr code = select(i % 2 == 0, codes(i / 2, n) & 15, codes(i / 2, n) >> 4);
    weights(i, n) = (cast<float>(code) - 8) * cast<float>(scales(i / size, n));

    const Halide::RDom k(0, depth, "k");
    output(n, m) = cast(a.type(), ops::contract("product", {n, m}, a(k, m), weights(k, n))(n, m));

    constexpr int usual = 1024, usual_rows = 16;
    ops::start_at_zero(a, {usual, usual_rows});
    ops::start_at_zero(codes, {usual / 2, usual});
    codes.dim(0).set_extent((depth + 1) / 2);
    ops::set_shape(scales, {(depth + size - 1) / size, columns}, {(usual + size - 1) / size, usual});
    ops::set_shape(output, {columns, a.dim(1).extent()}, {usual, usual_rows});
  }
};

const ops::Builtin<GemmInt4> registered("gemm_int4");

}  // namespace
}  // namespace weft
