#include "apps/llama/integer_product.h"

#include <Halide.h>
#include <weft/generator_op.h>

#include <bit>
#include <mutex>

#include "apps/llama/quantise.h"

namespace weft::llama {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Var;

class IntegerProduct : public Halide::Generator<IntegerProduct> {
 public:
  GeneratorParam<int> bits{"bits", 8};

  Input<Halide::Buffer<float, 3>> x{"x"};
  Input<Halide::Buffer<std::uint8_t, 5>> codes{"codes"};
  Input<Halide::Buffer<void, 3>> scales{"scales"};
  Output<Halide::Buffer<float, 3>> output{"output"};

  void generate() {
    const Var j("j"), group("group"), m("m"), i("i"), block("block");
    constexpr int size = group_size, rows = interleaved_rows;
    const int quads = size * bits / 32;
    const RDom member(0, size, "member"), r(0, 4, "r"), g(0, x.dim(1).extent(), "g");

    // The sizes are compared as integers, among which a NaN is the largest.
    Func largest("largest"), step("step"), rounded("rounded"), offset("offset"), dot("dot"), sums("sums");
    largest(group, m) = std::bit_cast<std::int32_t>(0x1p-100F);
    largest(group, m) = max(largest(group, m), Halide::reinterpret<std::int32_t>(x(member, group, m)) & 0x7fffffff);
    step(group, m) = Halide::reinterpret<float>(largest(group, m)) / 127;
    rounded(j, group, m) = cast<std::int8_t>(cast<int>(round(x(j, group, m) * (1 / step(group, m)))));
    offset(group, m) -= cast<int>(rounded(member, group, m)) << (bits - 1);

    Expr terms = 0;
    for (int quad = 0; quad < size / 4; ++quad) {
      const Expr byte = codes(r, i, quad % quads, group, block);
      const Expr code = bits == 8 ? byte : quad < quads ? byte & 15 : byte >> 4;
      terms += cast<int>(code) * cast<int>(rounded(4 * quad + r, group, m));
    }
    dot(i, m, group, block) = offset(group, m);
    dot(i, m, group, block) += terms;
    sums(i, block, m) += cast<float>(dot(i, m, g, block)) * (cast<float>(scales(i, g, block)) * step(g, m));
    output(i, block, m) = sums(i, block, m);

    const Expr groups = x.dim(1).extent(), blocks = codes.dim(4).extent();
    x.dim(0).set_bounds(0, size).dim(1).set_min(0).set_stride(size).dim(2).set_min(0);
    codes.dim(0).set_bounds(0, 4).dim(1).set_bounds(0, rows).set_stride(4).dim(2).set_bounds(0, quads);
    codes.dim(2).set_stride(4 * rows).dim(3).set_bounds(0, groups).set_stride(4 * rows * quads).dim(4).set_min(0);
    scales.dim(0).set_bounds(0, rows).dim(1).set_bounds(0, groups).set_stride(rows).dim(2).set_bounds(0, blocks);
    output.dim(0).set_bounds(0, rows).dim(1).set_bounds(0, blocks).dim(2).set_bounds(0, x.dim(2).extent());
  }
};

constexpr const char* schedule = R"(requires cpu;

param rows = 4 in {2, 3, 4, 6, 8};
param blocks = 4 in {1, 2, 4, 8};

fast_math();
rounded.compute_root().vectorize(j);
step.compute_root();
largest.compute_root().update().atomic().vectorize(member);
offset.compute_root().update().atomic().vectorize(member);
output.split(m, m, mi, rows, GuardWithIf).split(block, task, block, blocks, GuardWithIf)
      .reorder(i, mi, block, m, task).vectorize(i).unroll(mi).parallel(task)
      .specialize(x.dim(2).extent() == 1);
sums.compute_at(output, block).bound_storage(m, rows).vectorize(i).unroll(m, rows, GuardWithIf)
    .update().split(m, m, mi, rows, GuardWithIf).reorder(i, mi, g).vectorize(i).unroll(mi)
    .prefetch(codes, g, g, 4, NonFaulting);
dot.compute_at(sums, mi).vectorize(i).update().atomic().vectorize(r).vectorize(i);
)";

std::vector<TensorType> infer(const std::vector<TensorType>& inputs, const Attributes& /*attrs*/) {
  return {{DType::f32, {inputs[0].shape[0], inputs[1].shape[0], interleaved_rows}}};
}

}  // namespace

Value integer_product(const Value& x, const Value& codes, const Value& scales) {
  static std::once_flag once;
  std::call_once(once, [] {
    register_op("integer_product", {.generator = "llama_integer_product",
                                    .schedules = {ScheduleFile::parse(schedule, "integer_product.sched")},
                                    .infer = infer});
  });
  const Dim rows = x.shape()[0];
  const std::int64_t bits = codes.shape()[2] == group_size / 4 ? 8 : 4;
  const Value groups = reshape(x, {rows, codes.shape()[1], group_size});
  return reshape(weft::apply("integer_product", {groups, codes, scales}, {{"bits", bits}})[0],
                 {rows, codes.shape()[0] * interleaved_rows});
}

}  // namespace weft::llama

HALIDE_REGISTER_GENERATOR(weft::llama::IntegerProduct, llama_integer_product)
