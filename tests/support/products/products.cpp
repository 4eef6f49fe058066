// Products as users write them, which together use all that tensor cores accept.

#include <Halide.h>

#include "generators/ops/arguments.h"
#include "generators/ops/matmul.h"

namespace weft::test {
namespace {

using Halide::RDom;
using Halide::Var;

const std::vector<int> usual = {64, 64, 1, 1};

/// The sums themselves, in f32, of operands that may be transposed.
class Layouts : public Halide::Generator<Layouts> {
 public:
  GeneratorParam<bool> a_transposed{"a_transposed", false}, b_transposed{"b_transposed", false};
  Input<Buffer<void, 2>> a{"a"}, b{"b"};
  Output<Buffer<float, 2>> product{"product"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.dim(a_transposed ? 1 : 0).extent(), "k");
    product(n, m) += cast<float>(b_transposed ? b(k, n) : b(n, k)) * cast<float>(a_transposed ? a(m, k) : a(k, m));
    ops::start_at_zero(a, usual);
    ops::start_at_zero(b, usual);
    ops::set_shape(product, {b.dim(b_transposed ? 1 : 0).extent(), a.dim(a_transposed ? 0 : 1).extent()}, usual);
  }
};

/// Multiplies every `step`th column of `a`, from `skip` on and with its rows reversed, by part of `b`. The sums start
/// from a bias, and the output is transposed if `flip`.
class Views : public Halide::Generator<Views> {
 public:
  GeneratorParam<int> step{"step", 1};
  GeneratorParam<bool> flip{"flip", false};
  Input<Buffer<void, 2>> a{"a"}, b{"b"};
  Input<Buffer<float, 1>> bias{"bias"};
  Input<int> skip{"skip", 0, 0, 64}, depth{"depth", 8, 0, 1024};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m"), j("j");
    const RDom k(2, depth, "k");
    Func view("view"), product("product");
    view(j, m) = a(step * j + skip, a.height() - 1 - m);
    product(n, m) = bias(n);
    product(n, m) += cast<float>(view(k - 2, m)) * cast<float>(b(n + skip, k));
    output(flip ? m : n, flip ? n : m) = product(n, m);
    ops::start_at_zero(a, usual);
    ops::start_at_zero(b, usual);
    ops::start_at_zero(bias, usual);
    ops::set_shape(output, {flip ? a.height() : bias.width(), flip ? bias.width() : a.height()}, usual);
  }
};

/// Two dimensions of batches, of which `b` follows only the outer.
class Heads : public Halide::Generator<Heads> {
 public:
  Input<Buffer<void, 4>> q{"q"};
  Input<Buffer<void, 3>> keys{"keys"};
  Output<Buffer<float, 4>> scores{"scores"};

  void generate() {
    const Var n("n"), m("m"), head("head"), group("group");
    const RDom k(0, q.dim(0).extent(), "k");
    const Func product = ops::contract("product", {head, m, n, group}, q(k, head, m, group), keys(k, n, group));
    scores(n, m, head, group) = product(head, m, n, group) + head - 2 * group;
    ops::start_at_zero(q, usual);
    ops::set_shape(keys, {q.dim(0).extent(), Expr(), q.dim(3).extent()}, usual);
    ops::set_shape(scores, {keys.dim(1).extent(), q.dim(2).extent(), q.dim(1).extent(), q.dim(3).extent()}, usual);
  }
};

/// An epilogue with every kind of input, and outputs of several types. `odd_types` adds two that TMA cannot store.
class Busy : public Halide::Generator<Busy> {
 public:
  GeneratorParam<bool> odd_types{"odd_types", false};
  Input<Buffer<void, 2>> a{"a"}, b{"b"}, residual{"residual"};
  Input<Buffer<float, 1>> per_row{"per_row"}, table{"table"};
  Input<Buffer<Halide::bfloat16_t, 1>> per_column{"per_column"};
  Input<Buffer<std::uint8_t, 2>> codes{"codes"};
  Input<float> gain{"gain", 0.125F};
  Output<Buffer<Halide::float16_t, 2>> smooth{"smooth"};
  Output<Buffer<Halide::bfloat16_t, 2>> masked{"masked"};
  Output<Buffer<float, 2>> mixed{"mixed"};

  void configure() {
    if (!odd_types) return;
    wide_ = add_output<Buffer<double, 2>>("wide");
    digits_ = add_output<Buffer<std::int8_t, 2>>("digits");
  }

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k");
    Func scaled("scaled");
    scaled(n, m) = gain * ops::contract("product", {n, m}, a(k, m), b(n, k))(n, m) + cast<float>(per_column(n));
    const Expr x = scaled(n, m);
    smooth(n, m) = cast<Halide::float16_t>(tanh(x) * per_row(m) + erf(x) + cast<float>(residual(n, m)));
    masked(n, m) = cast<Halide::bfloat16_t>(select(n <= m && (n - m) % 3 != 1, exp(-abs(x)), max(x, -0.5F)));
    mixed(n, m) =
        (1 + erf(x)) * table(codes(n, m) % 7) + sqrt(x * x + 1) / a.width() + per_row(clamp(m - 1, 0, a.height() - 1));
    ops::start_at_zero(a, usual);
    ops::set_shape(b, {Expr(), a.width()}, usual);
    const std::vector<Expr> shape = {b.width(), a.height()};
    ops::set_shape(smooth, shape, usual);
    ops::set_shape(masked, shape, usual);
    ops::set_shape(mixed, shape, usual);
    if (!odd_types) return;
    (*wide_)(n, m) = cast<double>(x) / 3;
    (*digits_)(n, m) =
        cast<std::int8_t>((cast<int>(codes(n, m)) - 100 - n) / 9 + (codes(n, m) >> 3) + select(is_nan(x), 1, 0));
    ops::set_shape(*wide_, shape, usual);
    ops::set_shape(*digits_, shape, usual);
  }

 private:
  Output<Buffer<double, 2>>* wide_ = nullptr;
  Output<Buffer<std::int8_t, 2>>* digits_ = nullptr;
};

/// silu(a·gate)·(a·up)
class Gated : public Halide::Generator<Gated> {
 public:
  GeneratorParam<bool> transposed{"transposed", false};
  Input<Buffer<void, 2>> a{"a"}, gate_weights{"gate_weights"}, up_weights{"up_weights"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k"), j(0, a.width(), "j");
    const Func gate = ops::contract("gate", {n, m}, a(k, m), transposed ? gate_weights(k, n) : gate_weights(n, k));
    const Func up = ops::contract("up", {n, m}, transposed ? up_weights(j, n) : up_weights(n, j), a(j, m));
    output(n, m) = gate(n, m) / (1 + exp(-gate(n, m))) * up(n, m);
    ops::start_at_zero(a, usual);
    ops::set_shape(output, {gate_weights.dim(transposed ? 1 : 0).extent(), a.height()}, usual);
  }
};

/// Two layers, with a scaling before them if `scaled`, and the sum of each row after them if `summed`.
class Layers : public Halide::Generator<Layers> {
 public:
  GeneratorParam<bool> scaled{"scaled", false}, summed{"summed", false};
  Input<Buffer<void, 2>> a{"a"}, first_weights{"first_weights"}, second_weights{"second_weights"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k"), j(0, first_weights.width(), "j"), r(0, second_weights.width(), "r");
    Func halved("halved"), hidden("hidden"), total("total");
    halved(n, m) = cast(a.type(), cast<float>(a(n, m)) / 2);
    const Func first = ops::contract("first", {n, m}, scaled ? halved(k, m) : a(k, m), first_weights(n, k));
    hidden(n, m) = cast(a.type(), max(first(n, m), 0));
    const Func second = ops::contract("second", {n, m}, hidden(j, m), second_weights(n, j));
    total(m) += abs(second(r, m));
    output(n, m) = summed ? second(n, m) / (1 + total(m)) : Expr(second(n, m));
    ops::start_at_zero(a, usual);
    ops::set_shape(output, {second_weights.width(), a.height()}, usual);
  }
};

/// Two outputs of one product, of which one is smaller.
class Unequal : public Halide::Generator<Unequal> {
 public:
  Input<Buffer<void, 2>> a{"a"}, b{"b"};
  Output<Buffer<float, 2>> whole{"whole"}, top{"top"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k");
    whole(n, m) = ops::contract("product", {n, m}, a(k, m), b(n, k))(n, m);
    top(n, m) = 2 * whole(n, m);
    ops::start_at_zero(a, usual);
    ops::set_shape(whole, {b.width(), a.height()}, usual);
    ops::set_shape(top, {b.width(), a.height() / 2}, usual);
  }
};

/// Reductions that are nearly matrix products.
class Nearly : public Halide::Generator<Nearly> {
 public:
  Input<Buffer<Halide::float16_t, 2>> a{"a"};
  Input<Buffer<Halide::bfloat16_t, 2>> other{"other"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, 8, "k");
    RDom some(0, 8, "some");
    some.where(some < m);
    const auto wide = [](const Expr& value) { return Halide::cast<float>(value); };
    Func rounded("rounded"), largest("largest"), added("added"), partial("partial"), chosen("chosen"), narrow("narrow");
    rounded(n, m) += wide(a(k, m) * a(n, k));
    largest(n, m) = 0.0F;
    largest(n, m) = max(largest(n, m), wide(a(k, m)) * wide(a(n, k)));
    added(n, m) += wide(a(k, m)) + wide(a(n, k));
    partial(n, m) += wide(a(some, m)) * wide(a(n, some));
    chosen(n, m) += select(k < m, wide(a(k, m)) * wide(a(n, k)), 0.0F);
    narrow(n, m) += a(k, m) * a(n, k);
    Expr all = wide(narrow(n, m));
    for (const Func& func :
         {rounded, largest, added, partial, chosen, ops::contract("mismatched", {n, m}, a(k, m), other(n, k)),
          ops::contract("unmoved", {n, m}, a(0, m), a(n, k)), ops::contract("product", {n, m}, a(k, m), a(n, k))}) {
      all += func(n, m);
    }
    output(n, m) = all;
    ops::start_at_zero(a, usual);
    ops::set_shape(output, {a.width(), a.height()}, usual);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Layouts, layouts)
HALIDE_REGISTER_GENERATOR(weft::test::Views, views)
HALIDE_REGISTER_GENERATOR(weft::test::Heads, heads)
HALIDE_REGISTER_GENERATOR(weft::test::Busy, busy)
HALIDE_REGISTER_GENERATOR(weft::test::Gated, gated)
HALIDE_REGISTER_GENERATOR(weft::test::Layers, layers)
HALIDE_REGISTER_GENERATOR(weft::test::Unequal, unequal)
HALIDE_REGISTER_GENERATOR(weft::test::Nearly, nearly)
