// Generators as users write them, to which attention's schedules and the splitting of masked loops must apply.

#include <Halide.h>

#include "generators/ops/attention.h"

namespace weft::test {
namespace {

using Halide::Buffer;
using Halide::Expr;

/// Soft-capped, with a bias for each head and key, over a window that ends `lag` keys before the query.
class Windowed : public Halide::Generator<Windowed> {
 public:
  ops::HeadsInput q{"q"}, k{"k"}, v{"v"};
  Input<Buffer<float, 2>> bias{"bias"};
  Input<int> window{"window", 40};
  Input<Buffer<int, 0>> lag{"lag"};
  ops::HeadsOutput output{"output"};

  void generate() {
    ops::Attention attention = ops::attention_of(q, k, v);
    ops::set_shape(bias, {attention.keys, q.dim(2).extent()}, {1024, 8});
    attention.score = [&](const Expr& score, const Expr& key, const Expr&) {
      return 2 * Halide::tanh(score / 2) + bias(key, attention.batch[0]);
    };
    attention.visible = [&](const Expr& key, const Expr& query) {
      const Expr last = query + attention.keys - q.dim(1).extent() - lag();
      return key <= last && key > last - window;
    };
    ops::write_attention(output, attention, q, v);
  }
};

class Sliding : public Halide::Generator<Sliding> {
 public:
  ops::HeadsInput q{"q"}, k{"k"}, v{"v"};
  ops::HeadsOutput output{"output"};

  void generate() {
    ops::Attention attention = ops::attention_of(q, k, v);
    attention.visible = [](const Expr& key, const Expr& query) { return key <= query && key > query - 40; };
    ops::write_attention(output, attention, q, v);
  }
};

/// sum(x) adds the terms r for which `low`·x + `from` ≤ 3r < `high`·x + `to`. `holes` leaves out every seventh.
class Band : public Halide::Generator<Band> {
 public:
  GeneratorParam<int> low{"low", 1}, high{"high", 2};
  GeneratorParam<bool> holes{"holes", false};
  Input<Buffer<int, 1>> terms{"terms"};
  Input<int> from{"from"}, to{"to"};
  Output<Buffer<int, 1>> sum{"sum"};

  void generate() {
    const Halide::Var x("x");
    Halide::RDom r(0, terms.dim(0).extent(), "r");
    r.where(low * x + from <= 3 * r && 3 * r < high * x + to);
    if (holes) r.where((x + r) % 7 != 0);
    sum(x) = 0;
    sum(x) += terms(r);
    ops::start_at_zero(terms, {64});
    ops::set_shape(sum, {terms.dim(0).extent()}, {64});
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Windowed, windowed)
HALIDE_REGISTER_GENERATOR(weft::test::Sliding, sliding)
HALIDE_REGISTER_GENERATOR(weft::test::Band, band)
