// Products and attentions whose consumers are not pointwise.

#include <Halide.h>

#include <string>

#include "generators/ops/arguments.h"

namespace weft::test {
namespace {

using Halide::RDom;
using Halide::Var;

const std::vector<int> usual = {64, 64, 2};

/// Reductions along the rows of a·bᵀ + bias, for a batch of matrices a.
class Reduced : public Halide::Generator<Reduced> {
 public:
  /// "loss" is a cross-entropy, and "extremes" the spread of the columns that a row's label does not pass. These store
  /// nothing of a row's elements. "layer_norm" and "softmax" do, and give a statistic of each row too.
  GeneratorParam<std::string> form{"form", "loss"};
  Input<Buffer<void, 3>> a{"a"};
  Input<Buffer<void, 2>> b{"b"};
  Input<Buffer<float, 1>> bias{"bias"};
  Input<Buffer<int, 1>> label{"label"};
  Output<Buffer<float, 2>> of_row{"of_row"};

  void configure() {
    if (form.value() == "layer_norm" || form.value() == "softmax") output_ = add_output<Buffer<float, 3>>("output");
  }

  void generate() {
    const Var n("n"), m("m"), batch("batch");
    const Expr width = b.height();
    const RDom k(0, a.width(), "k"), r(0, width, "r");
    Func product("product"), logits("logits"), peak("peak"), total("total"), mean("mean"), variance("variance");
    product(n, m, batch) += cast<float>(a(k, m, batch)) * cast<float>(b(k, n));
    logits(n, m, batch) = product(n, m, batch) + bias(n);
    peak(batch, m) = maximum(logits(r, m, batch));
    total(m, batch) += exp(logits(r, m, batch) - peak(batch, m));
    mean(m, batch) = sum(logits(r, m, batch)) / width;
    variance(m, batch) += pow(logits(r, m, batch) - mean(m, batch), 2) / width;
    if (form.value() == "loss") {
      of_row(m, batch) = peak(batch, m) + log(total(m, batch)) - logits(clamp(label(m), 0, width - 1), m, batch);
    } else if (form.value() == "extremes") {
      RDom early(0, width, "early");
      early.where(early <= max(label(m), 0));
      Func least("least");
      least(m, batch) = 100.0F;
      least(m, batch) = min(least(m, batch), logits(early, m, batch));
      of_row(m, batch) = peak(batch, m) - least(m, batch);
    } else if (form.value() == "layer_norm") {
      of_row(m, batch) = variance(m, batch);
      (*output_)(n, m, batch) = (logits(n, m, batch) - mean(m, batch)) / sqrt(variance(m, batch) + 0.01F);
    } else {
      of_row(m, batch) = total(m, batch);
      (*output_)(n, m, batch) = exp(logits(n, m, batch) - peak(batch, m)) / total(m, batch);
    }

    ops::start_at_zero(a, usual);
    ops::start_at_zero(b, usual);
    ops::start_at_zero(bias, usual);
    ops::start_at_zero(label, usual);
    ops::set_shape(of_row, {a.height(), a.channels()}, usual);
    if (output_ != nullptr) ops::set_shape(*output_, {width, a.height(), a.channels()}, usual);
  }

 private:
  Output<Buffer<float, 3>>* output_ = nullptr;
};

/// Each block of 24 rows is multiplied by its own matrix, and each row is added where `place` says, unless that is
/// negative.
class Scattered : public Halide::Generator<Scattered> {
 public:
  Input<Buffer<void, 2>> a{"a"};
  Input<Buffer<void, 3>> b{"b"};
  Input<Buffer<int, 1>> place{"place"};
  Input<Buffer<float, 1>> gate{"gate"};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, a.width(), "k");
    RDom row(0, a.height(), "row");
    row.where(place(row) >= 0);
    Func product("product");
    product(n, m) += cast<float>(a(k, m)) * cast<float>(b(n, k, m / 24));
    const Expr to = clamp(place(row), 0, a.height() - 1), value = product(n, row) * gate(row);
    output(n, m) = 1.0F;
    output(n, to) += value;

    ops::start_at_zero(a, usual);
    ops::start_at_zero(b, usual);
    ops::start_at_zero(place, usual);
    ops::start_at_zero(gate, usual);
    ops::set_shape(output, {b.width(), a.height()}, usual);
  }
};

/// Attention that also gives each query's log-sum-exp, with the heads innermost.
class Logged : public Halide::Generator<Logged> {
 public:
  Input<Buffer<void, 3>> q{"q"}, k{"k"}, v{"v"};
  Output<Buffer<float, 3>> output{"output"};
  Output<Buffer<float, 2>> log_sum{"log_sum"};

  void generate() {
    const Var d("d"), key("key"), query("query"), head("head");
    const RDom rd(0, q.width(), "rd"), rk(0, k.height(), "rk");
    Func dots("dots"), peak("peak"), total("total"), weighted("weighted");
    dots(key, query, head) += cast<float>(q(rd, query, head)) * cast<float>(k(rd, key, head / 2));
    peak(query, head) = maximum(dots(rk, query, head) * 0.5F);
    const Expr weight = exp(dots(rk, query, head) * 0.5F - peak(query, head));
    total(query, head) += weight;
    weighted(d, query, head) += weight * cast<float>(v(d, rk, head / 2));
    output(d, query, head) = weighted(d, query, head) / total(query, head);
    log_sum(head, query) = peak(query, head) + log(total(query, head));

    for (auto* buffer : {&q, &k, &v}) ops::start_at_zero(*buffer, usual);
    ops::set_shape(output, {v.width(), q.height(), q.channels()}, usual);
    ops::set_shape(log_sum, {q.channels(), q.height()}, usual);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Reduced, reduced)
HALIDE_REGISTER_GENERATOR(weft::test::Scattered, scattered)
HALIDE_REGISTER_GENERATOR(weft::test::Logged, logged)
