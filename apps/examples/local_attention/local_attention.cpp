// A user's own attention, in plain Halide: a soft cap, a slope for each head, and a sliding window.
//
//   weft compare apps/examples/local_attention/local_attention.cpp apps/examples/local_attention/flash.sched --target
//   cuda --type bf16

#include <Halide.h>

#include <limits>

namespace {

class LocalAttention : public Halide::Generator<LocalAttention> {
 public:
  Input<Buffer<void, 3>> q{"q"}, k{"k"}, v{"v"};  // Heads × tokens × head size.
  Input<Buffer<float, 1>> slope{"slope"};
  Input<float> cap{"cap", 30};
  Input<int> window{"window", 256, 1, 1 << 20};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    const Var d("d"), key("key"), query("query"), head("head");
    const Expr size = q.dim(0).extent(), tokens = q.dim(1).extent(), heads = q.dim(2).extent();
    const RDom rd(0, size, "rd"), rk(0, tokens, "rk");
    Func dots("dots"), scores("scores"), peak("peak"), weights("weights"), total("total"), weighted("weighted");

    dots(key, query, head) += cast<float>(q(rd, query, head)) * cast<float>(k(rd, key, head));
    const Expr capped = cap * tanh(dots(key, query, head) / (sqrt(cast<float>(size)) * cap));
    scores(key, query, head) = select(key <= query && key > query - window, capped - slope(head) * (query - key),
                                      -std::numeric_limits<float>::infinity());
    peak(query, head) = maximum(scores(rk, query, head));
    weights(key, query, head) = exp(scores(key, query, head) - peak(query, head));
    total(query, head) += weights(rk, query, head);
    weighted(d, query, head) += weights(rk, query, head) * cast<float>(v(d, rk, head));
    output(d, query, head) = cast(q.type(), weighted(d, query, head) / total(query, head));

    const auto give_shape = [&](auto& buffer) {
      buffer.dim(0).set_bounds(0, size).dim(1).set_bounds(0, tokens).dim(2).set_bounds(0, heads);
      buffer.set_estimates({{0, 128}, {0, 2048}, {0, 8}});
    };
    give_shape(q);
    give_shape(k);
    give_shape(v);
    give_shape(output);
    slope.dim(0).set_bounds(0, heads).set_estimate(0, 8);
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(LocalAttention, local_attention)
