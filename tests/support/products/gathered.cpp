// Products and attentions whose operands no strides describe, as users write them.

#include <Halide.h>

#include <limits>
#include <string>

#include "generators/ops/arguments.h"

namespace weft::test {
namespace {

using Halide::RDom;
using Halide::Var;
namespace borders = Halide::BoundaryConditions;

const std::vector<int> usual = {16, 8, 8, 4, 2};

/// A convolution in one to three dimensions, whose output is as large as its input, with a gain for each image and a
/// residual. Channels are last, and the filter's are too, unless `form` says otherwise.
class Windows : public Halide::Generator<Windows> {
 public:
  /// The border is "zeros", "edge" or "mirror". With zeros, "planar" has channels outside the pixels, "outputs_first"
  /// has the filter's outputs innermost, "flat" sums over one variable, and "upsampled" is a transposed convolution.
  GeneratorParam<std::string> form{"form", "zeros"};
  Input<Buffer<>> input{"input"}, filter{"filter"}, residual{"residual"};
  Input<Buffer<float, 2>> gain{"gain"};
  Output<Buffer<float>> output{"output"};

  void generate() {
    const int rank = input.dimensions() - 2;
    const bool planar = form.value() == "planar", outputs_first = form.value() == "outputs_first";
    const auto laid = [&](const Expr& channel, std::vector<Expr> place, const Expr& last) {
      place.insert(planar ? place.end() : place.begin(), channel);
      place.push_back(last);
      return place;
    };
    // The taps come first in the domain, whatever their place in memory.
    Halide::Region ranges;
    for (int d = 0; d < rank; ++d)
      ranges.emplace_back(0, filter.dim(d + (planar ? 0 : outputs_first ? 2 : 1)).extent());
    ranges.emplace_back(0, input.dim(planar ? rank : 0).extent());
    Expr count = 1;
    for (const Halide::Range& range : ranges) count *= range.extent;
    const RDom r = form.value() == "flat" ? RDom(0, count, "r") : RDom(ranges, "r");
    const Expr channel = r.dimensions() == 1 ? r.x % ranges[rank].extent : Expr(r[rank]);
    Expr rest = r.x / ranges[rank].extent, is_hit = Halide::cast<bool>(true);

    const Var c("c"), image("image");
    std::vector<Expr> pixel, taps, places;
    for (int d = 0; d < rank; ++d, rest /= ranges[d - 1].extent) {
      pixel.emplace_back(Var(std::string(1, "xyz"[d])));
      taps.push_back(r.dimensions() == 1 ? rest % ranges[d].extent : Expr(r[d]));
      const Expr place = pixel[d] - taps[d] + ranges[d].extent / 2;
      places.push_back(form.value() == "upsampled" ? place / 2 : place);
      if (form.value() == "upsampled") is_hit = is_hit && place % 2 == 0;
    }
    const Func bordered = form.value() == "edge"     ? borders::repeat_edge(input)
                          : form.value() == "mirror" ? borders::mirror_interior(input, mirrored(rank))
                                                     : borders::constant_exterior(input, cast(input.type(), 0));
    std::vector<Expr> weight = laid(channel, taps, c);
    if (outputs_first) std::rotate(weight.begin(), weight.end() - 1, weight.end());
    const std::vector<Expr> at = laid(c, pixel, image);
    Func product("product");
    product(at) +=
        select(is_hit, cast<float>(bordered(laid(channel, places, image))), 0.0F) * cast<float>(filter(weight));
    output(at) = product(at) * gain(c, image) + cast<float>(residual(at));

    for (auto* buffer : {&input, &filter, &residual}) ops::start_at_zero(*buffer, usual);
    ops::start_at_zero(gain, usual);
    std::vector<Expr> shape(rank + 2);
    for (int d = 0; d < rank + 2; ++d) shape[d] = residual.dim(d).extent();
    ops::set_shape(output, shape, usual);
  }

 private:
  Halide::Region mirrored(int rank) {
    Halide::Region box(rank + 2);
    for (int d = 1; d <= rank; ++d) box[d] = {0, input.dim(d).extent()};
    return box;
  }
};

/// A mixture of experts. `token` gives each row's token, and `expert` the expert of each block of rows. A row whose
/// token is negative is padding. `gate` and `up` are experts × K × N.
class Experts : public Halide::Generator<Experts> {
 public:
  /// With "blocks" the output has a dimension for the blocks, and otherwise its rows lie end to end. "gated" has two
  /// products, and "columns" gathers the columns of a weight instead.
  GeneratorParam<std::string> form{"form", "blocks"};
  Input<Buffer<void, 2>> a{"a"};
  Input<Buffer<void, 3>> gate{"gate"}, up{"up"};
  Input<Buffer<int, 1>> token{"token"}, expert{"expert"};
  Input<int> block_rows{"block_rows", 24};
  Output<Buffer<float>> output{"output"};

  void generate() {
    const Var n("n"), m("m"), block("block");
    const RDom k(0, a.dim(0).extent(), "k");
    const bool has_blocks = form.value() == "blocks";
    const std::vector<Var> at = has_blocks ? std::vector{n, m, block} : std::vector{n, m};
    const Expr own = token(has_blocks ? clamp(block * block_rows + m, 0, token.width() - 1) : m);
    const Expr chosen = clamp(expert(has_blocks ? block : m / block_rows), 0, gate.dim(2).extent() - 1);
    const Expr row = select(own < 0, 0.0F, cast<float>(a(k, clamp(own, 0, a.height() - 1))));
    Func product("product"), second("second");
    if (form.value() == "columns") {
      product(at) += row * cast<float>(a(k, clamp(expert(n % expert.width()), 0, a.height() - 1)));
    } else {
      product(at) += row * cast<float>(gate(n, k, chosen));
    }
    second(at) += row * cast<float>(up(n, k, chosen));
    output(at) = form.value() == "gated" ? product(at) * second(at) : product(at) + cast<float>(own);

    ops::start_at_zero(a, usual);
    for (auto* buffer : {&gate, &up}) ops::start_at_zero(*buffer, usual);
    for (auto* buffer : {&token, &expert}) ops::start_at_zero(*buffer, usual);
    ops::set_shape(output, {gate.width(), has_blocks ? Expr(block_rows) : token.width(), expert.width()}, usual);
    // The rows then start inside a block.
    if (!has_blocks) output.dim(1).set_bounds(5, token.width() - 5);
  }
};

/// Attention whose mask is read from data. With "paged", keys and values lie in pages of 16, and each batch has a table
/// of them and a length. With "starts" and "segments" several sequences lie end to end.
class Sequences : public Halide::Generator<Sequences> {
 public:
  GeneratorParam<std::string> form{"form", "paged"};
  Input<Buffer<void, 4>> q{"q"}, k{"k"}, v{"v"};
  Input<Buffer<int, 2>> table{"table"};
  Input<Buffer<int, 1>> marks{"marks"};
  Output<Buffer<float, 4>> output{"output"};

  void generate() {
    const Var d("d"), key("key"), query("query"), head("head"), batch("batch");
    const bool is_paged = form.value() == "paged";
    const RDom rd(0, q.dim(0).extent(), "rd"), rk(0, is_paged ? 16 * table.width() : k.dim(1).extent(), "rk");
    const auto of_key = [&](Input<Buffer<void, 4>>& cache, const Expr& element, const Expr& at) {
      if (!is_paged) return cast<float>(cache(element, at, head / 2, batch));
      return cast<float>(cache(element, at % 16, head / 2, clamp(table(at / 16, batch), 0, cache.dim(3).extent() - 1)));
    };
    const Expr visible = is_paged                   ? key < marks(batch)
                         : form.value() == "starts" ? key <= query && key >= marks(query)
                                                    : marks(key) == marks(query);
    Func dots("dots"), scores("scores"), peak("peak"), total("total"), weighted("weighted");
    dots(key, query, head, batch) += cast<float>(q(rd, query, head, batch)) * of_key(k, rd, key);
    scores(key, query, head, batch) =
        select(visible, dots(key, query, head, batch), -std::numeric_limits<float>::infinity());
    peak(query, head, batch) = maximum(scores(rk, query, head, batch));
    const Expr weight = exp(scores(rk, query, head, batch) - peak(query, head, batch));
    total(query, head, batch) += weight;
    weighted(d, query, head, batch) += weight * of_key(v, d, rk);
    output(d, query, head, batch) = weighted(d, query, head, batch) / total(query, head, batch);

    for (auto* buffer : {&q, &k, &v}) ops::start_at_zero(*buffer, usual);
    ops::start_at_zero(table, usual);
    ops::start_at_zero(marks, usual);
    ops::set_shape(output, {v.dim(0).extent(), q.dim(1).extent(), q.dim(2).extent(), q.dim(3).extent()}, usual);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Windows, windows)
HALIDE_REGISTER_GENERATOR(weft::test::Experts, experts)
HALIDE_REGISTER_GENERATOR(weft::test::Sequences, sequences)
