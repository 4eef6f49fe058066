// Kernels whose operands are found through indices, for torch_operands.py. Each takes one line of schedule.

#include <Halide.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

namespace {

using Halide::Buffer;
using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Var;

constexpr float hidden = -std::numeric_limits<float>::infinity();

Expr wide(const Expr& value) { return Halide::cast<float>(value); }

template <class Output>
void set_shape(Output& output, const std::vector<Expr>& extents) {
  for (int d = 0; d < output.dimensions(); ++d) output.dim(d).set_bounds(0, extents[d]);
}

/// The rows are sorted by expert, in blocks. `token` gives each row's token, and `expert` each block's expert.
class Experts : public Halide::Generator<Experts> {
 public:
  Input<Buffer<void, 2>> x{"x"};
  Input<Buffer<void, 3>> weights{"weights"};
  Input<Buffer<int, 2>> token{"token"};
  Input<Buffer<int, 1>> expert{"expert"};
  Output<Buffer<void, 3>> output{"output"};

  void generate() {
    const Var n("n"), m("m"), block("block");
    const RDom k(0, x.width(), "k");
    Func product("product");
    product(n, m, block) += wide(x(k, clamp(token(m, block), 0, x.height() - 1))) *
                            wide(weights(k, n, clamp(expert(block), 0, weights.channels() - 1)));
    output(n, m, block) = cast(x.type(), product(n, m, block));
    set_shape(output, {weights.height(), token.width(), token.height()});
  }
};

/// The cross-entropy of each row of x·weightsᵀ.
class Loss : public Halide::Generator<Loss> {
 public:
  Input<Buffer<void, 2>> x{"x"}, weights{"weights"};
  Input<Buffer<int, 1>> label{"label"};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, x.width(), "k"), word(0, weights.height(), "word");
    Func product("product"), peak("peak"), total("total");
    product(n, m) += wide(x(k, m)) * wide(weights(k, n));
    peak(m) = maximum(product(word, m));
    total(m) += exp(product(word, m) - peak(m));
    output(m) = peak(m) + log(total(m)) - product(clamp(label(m), 0, weights.height() - 1), m);
    set_shape(output, {x.height()});
  }
};

/// With "pages", k and v are pages × heads × 16 × size, `table` lists each batch's pages and `marks` has its length.
/// With "starts" or "segments", causal sequences lie end to end, and `marks` has the first token of each token's.
class Sequences : public Halide::Generator<Sequences> {
 public:
  GeneratorParam<std::string> form{"form", "pages"};
  Input<Buffer<void, 4>> q{"q"}, k{"k"}, v{"v"};
  Input<Buffer<int, 2>> table{"table"};
  Input<Buffer<int, 1>> marks{"marks"};
  Output<Buffer<void, 4>> output{"output"};

  void generate() {
    constexpr int size = 128, page = 16;
    const Var d("d"), key("key"), query("query"), head("head"), batch("batch");
    const bool has_pages = form.value() == "pages";
    const RDom rd(0, size, "rd"), rk(0, has_pages ? page * table.width() : k.height(), "rk");
    const Expr shared = head / (q.channels() / k.channels());
    const auto cached = [&](Input<Buffer<void, 4>>& cache, const Expr& element, const Expr& at) {
      if (!has_pages) return wide(cache(element, at, shared, batch));
      return wide(cache(element, at % page, shared, clamp(table(at / page, batch), 0, cache.dim(3).extent() - 1)));
    };
    const Expr visible = has_pages                  ? key < marks(batch)
                         : form.value() == "starts" ? key <= query && key >= marks(query)
                                                    : key <= query && marks(key) == marks(query);
    Func dots("dots"), scores("scores"), peak("peak"), total("total"), weighted("weighted");
    dots(key, query, head, batch) += wide(q(rd, query, head, batch)) * cached(k, rd, key);
    scores(key, query, head, batch) =
        select(visible, dots(key, query, head, batch) * (1 / std::sqrt(float{size})), hidden);
    peak(query, head, batch) = maximum(scores(rk, query, head, batch));
    const Expr weight = exp(scores(rk, query, head, batch) - peak(query, head, batch));
    total(query, head, batch) += weight;
    weighted(d, query, head, batch) += weight * cached(v, d, rk);
    output(d, query, head, batch) = cast(q.type(), weighted(d, query, head, batch) / total(query, head, batch));
    set_shape(output, {size, q.height(), q.channels(), q.dim(3).extent()});
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Experts, experts)
HALIDE_REGISTER_GENERATOR(Loss, loss)
HALIDE_REGISTER_GENERATOR(Sequences, sequences)
