// Attention as users write it, and Funcs that are nearly attention.

#include <Halide.h>

#include <limits>

#include "generators/ops/arguments.h"
#include "generators/ops/pointwise.h"

namespace weft::test {
namespace {

using Halide::RDom;
using Halide::Var;

const std::vector<int> usual = {64, 4, 64, 1};
constexpr float hidden = -std::numeric_limits<float>::infinity();

/// Tensors are batch × tokens × heads × head size, and two heads of q share one of k and v. Each batch has its own
/// number of keys, and each score a bias. The result is gated, and only the heads from the second on are wanted.
class Spelt : public Halide::Generator<Spelt> {
 public:
  /// "normalised" divides and rounds before the sum, "unshifted" has no peak and masks the weights, and "finite" masks
  /// with a large number. "late" scales after the shift, and divides each whole term.
  GeneratorParam<std::string> form{"form", "normalised"};
  Input<Buffer<void, 4>> q{"q"}, k{"k"}, v{"v"};
  Input<Buffer<int, 1>> lengths{"lengths"};
  Input<Buffer<float, 2>> bias{"bias"};
  Input<Buffer<float, 1>> gate{"gate"};
  Input<float> scale{"scale", -0.25F};
  Output<Buffer<float, 4>> output{"output"};

  void generate() {
    const Var d("d"), key("key"), query("query"), head("head"), batch("batch");
    const RDom rd(0, q.dim(0).extent(), "rd"), rk(0, k.dim(2).extent(), "rk");
    const auto at = [&](const Expr& first) { return std::vector<Expr>{first, head, query, batch}; };
    Func dots("dots"), scores("scores"), peak("peak"), weights("weights"), total("total"), weighted("weighted");
    dots(at(key)) += cast<float>(k(rd, head / 2, key, batch)) * cast<float>(q(rd, head, query, batch));
    const Expr score = scale * dots(at(key)) + bias(key, query), visible = key < lengths(batch);
    const Expr value = cast<float>(v(d, head / 2, rk, batch));
    if (form.value() == "unshifted") {
      weights(at(key)) = select(visible, exp(score), 0.0F);
    } else if (form.value() == "late") {
      scores(at(key)) = select(visible, 4 * scale * dots(at(key)) + 4 * bias(key, query), hidden);
      peak(head, query, batch) = maximum(scores(at(rk)));
      weights(at(key)) = exp((scores(at(key)) - peak(head, query, batch)) * 0.25F);
    } else {
      scores(at(key)) = select(!visible, form.value() == "finite" ? -1e30F : hidden, score);
      peak(head, query, batch) = hidden;
      peak(head, query, batch) = ops::max(peak(head, query, batch), scores(at(rk)));
      weights(at(key)) = exp(scores(at(key)) - peak(head, query, batch));
    }
    total(head, query, batch) = sum(weights(at(rk)));
    const bool normalised = form.value() == "normalised";
    const Expr weight = weights(at(rk)), divisor = total(head, query, batch);
    const bool late = form.value() == "late";
    weighted(at(d)) +=
        late ? weight * value / divisor : value * (normalised ? cast<float>(cast(q.type(), weight / divisor)) : weight);
    output(at(d)) = gate(d) * (normalised || late ? weighted(at(d)) : weighted(at(d)) / divisor);

    for (auto* input : {&q, &k, &v}) ops::start_at_zero(*input, usual);
    ops::start_at_zero(lengths, usual);
    ops::start_at_zero(bias, usual);
    ops::start_at_zero(gate, usual);
    ops::set_shape(output, {v.dim(0).extent(), q.dim(1).extent() - 1, q.dim(2).extent(), q.dim(3).extent()}, usual);
    output.dim(1).set_min(1);
  }
};

/// Each of these sums misses attention in one way.
class Inattentive : public Halide::Generator<Inattentive> {
 public:
  Input<Buffer<void, 3>> q{"q"}, k{"k"}, v{"v"};
  Output<Buffer<float, 3>> output{"output"};

  void generate() {
    const Var d("d"), key("key"), query("query"), head("head");
    const RDom rd(0, 64, "rd"), wide(0, 264, "wide"), rk(0, k.dim(1).extent(), "rk"), few(0, 4, "few");
    const auto dots = [&](const char* name, const RDom& r, const Expr& key_head) {
      Func func(name);
      func(key, query, head) += cast<float>(q(r, query, head)) * cast<float>(k(r, key, key_head));
      return func;
    };
    const Func plain = dots("dots", rd, head);
    const Expr dot = plain(rk, query, head), value = cast<float>(v(d, rk, head));
    Expr all = 0.0F;
    const auto add = [&](const char* name, const Expr& term) {
      Func func(name);
      func(d, query, head) += term;
      all += func(d, query, head);
    };
    Func least("least"), unmasked("unmasked"), early("early");
    least(query, head) = minimum(dot, "smallest");
    unmasked(query, head) = maximum(dot, "largest");
    early(query, head) = maximum(plain(few, query, head), "earliest");
    add("linear", dot * value);
    add("scoreless", exp(cast<float>(k(0, rk, head))) * value);
    add("computed", exp(dot) * (value + 1));
    add("by_least", exp(dot - least(query, head)) * value);
    add("by_unmasked", exp(select(rk <= query, dot, hidden) - unmasked(query, head)) * value);
    add("by_early", exp(dot - early(query, head)) * value);
    add("thresholded", select(dot > 0, exp(dot), 0.0F) * value);
    add("half_grouped", exp(dots("halved", rd, head / 2)(rk, query, head)) * value);
    add("too_wide", exp(dots("deep", wide, head)(rk, query, head)) * value);
    output(d, query, head) = all;
    for (auto* input : {&q, &k, &v}) ops::start_at_zero(*input, usual);
    ops::set_shape(output, {v.dim(0).extent(), q.dim(1).extent(), q.dim(2).extent()}, usual);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Spelt, spelt)
HALIDE_REGISTER_GENERATOR(weft::test::Inattentive, inattentive)
