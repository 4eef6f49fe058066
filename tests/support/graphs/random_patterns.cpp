// What the passes look for, and near misses of it.

#include <algorithm>
#include <cmath>

#include "tests/support/graphs/draft.h"

namespace weft::test {
namespace {

using std::int64_t;

/// Now and then gives a pattern's inner value another user, or makes it an output.
std::string inner(Draft& d, const std::string& value) {
  if (d.one_in(14)) d.expose(d.one_in(2) ? value : d.add("tanh", {value}));
  return value;
}

std::string either_way(Draft& d, const std::string& op, const std::string& a, const std::string& b) {
  return d.one_in(2) ? d.add(op, {a, b}) : d.add(op, {b, a});
}

void duplicates(Draft& d) {
  const Operand x = d.pick(1);
  const int kind = d.below(3);
  for (const bool differs : {false, d.one_in(3)}) {
    const int64_t axis = differs ? 0 : std::ssize(d.shape_of(x)) - 1;
    const std::string value = kind == 0   ? d.add("softmax", {x.name}, {{"axis", axis}})
                              : kind == 1 ? d.add("mul", {x.name, d.scalar(differs ? -0.0 : 0.0)})
                                          : d.add("add", {x.name, d.scalar(differs ? 0.25 : 0.5)});
    d.offer({d.add("tanh", {value})});
  }
}

void identity(Draft& d) {
  const Operand x = d.pick();
  const std::string op = d.one_of({"mul", "mul", "add", "add", "sub", "div"});
  const double neutral = op == "mul" || op == "div" ? 1 : d.one_of({0.0, -0.0});
  Shape shape;
  if (d.one_in(3)) {  // Of x's rank, or of one more, which broadcasts x.
    shape.assign(d.shape_of(x).size(), 1);
    if (shape.size() < 4 && Draft::fits({product(d.shape_of(x)), 2}) && d.one_in(2)) shape.insert(shape.begin(), 2);
  }
  const Tensor values(DType::f64, shape);
  std::fill_n(values.data<double>(), values.size(), neutral);
  if (d.one_in(4)) values.data<double>()[values.size() - 1] += 0.5;
  const std::string c = d.constant(values.to(d.type()));
  d.offer({op == "div" ? d.add(op, {x.name, c}) : either_way(d, op, x.name, c), 1.5 * x.size});
}

void division(Draft& d) {
  const Operand x = d.pick();
  d.offer({d.add("div", {x.name, d.scalar(d.one_of({3.0, 2.0, -7.0}))}), x.size});
}

void undone(Draft& d) {
  const Operand x = d.pick(2);
  if (d.one_in(3)) return d.offer({d.add("neg", {inner(d, d.add("neg", {x.name}))}), x.size, x.exact});
  const int rank = static_cast<int>(d.shape_of(x).size());
  const std::vector<int> first = d.permutation(rank);
  std::vector<int> second = d.permutation(rank);
  if (!d.one_in(3)) {
    for (int axis = 0; axis < rank; ++axis) second[first[axis]] = axis;
  }
  const std::string turned = inner(d, d.add("transpose", {x.name}, {{"perm", Dims(first.begin(), first.end())}}));
  d.offer({d.add("transpose", {turned}, {{"perm", Dims(second.begin(), second.end())}}), x.size, x.exact});
}

void constant_expression(Draft& d) {
  const Operand x = d.pick(1);
  const Operand a = d.known({d.shape_of(x).back()});
  const char* op = d.one_of({"tanh", "neg", "silu"});
  std::string value = d.add(op, {a.name});
  if (d.one_in(2)) value = d.add("add", {inner(d, value), d.known({}).name});
  d.offer({d.add("add", {x.name, value}), x.size + 1.5});
}

std::string added_mask(Draft& d, int64_t queries, int64_t keys) {
  const Tensor mask(DType::f64, {queries, keys});
  for (int64_t i = 0; i < queries; ++i) {
    for (int64_t j = 0; j < keys; ++j) mask.set({i, j}, j <= i + keys - queries ? 0 : -HUGE_VAL);
  }
  if (keys > 1 && d.one_in(5)) mask.set({queries - 1, 0}, d.one_of({-HUGE_VAL, -1.0}));
  return d.constant(mask.to(d.type()));
}

void attention(Draft& d) {
  Operand q = d.pick(2);
  Dims shape = d.shape_of(q);
  if (!std::ranges::all_of(shape, is_plain) || !Draft::fits({product(shape), shape.end()[-2]})) {
    shape = {2, d.one_of({1, 3, 5, 9}), d.extent({128})};
    q = d.input(shape);
  }
  const std::size_t rank = shape.size();
  const Dim queries = shape[rank - 2];
  if (queries.constant() && d.one_in(3)) shape[rank - 2] = queries + 2;
  if (rank > 2 && d.one_in(2)) shape[rank - 3] = 1;

  Dims perm = last_two_swapped(rank);
  Dims k_shape = shape;
  if (rank > 2 && d.one_in(8)) {  // The same product, by a transpose of other axes.
    std::swap(k_shape[rank - 3], k_shape[rank - 2]);
    std::swap(perm[rank - 3], perm[rank - 1]);
  }
  const std::string keys = d.add("transpose", {d.leaf(k_shape).name}, {{"perm", perm}});
  std::string scores = inner(d, d.add("matmul", {q.name, keys}));

  const double root = std::sqrt(static_cast<double>(shape.back().constant().value_or(6)));
  if (root > 2 || d.one_in(2)) {
    scores = d.one_in(3) ? d.add("div", {scores, d.scalar(root)}) : either_way(d, "mul", scores, d.scalar(1 / root));
    inner(d, scores);
  }
  const int mask = d.below(4);
  if (mask == 1) scores = d.add("causal_mask", {scores});
  if (mask > 1 && queries.constant()) {
    scores = either_way(d, "add", scores, added_mask(d, *queries.constant(), *shape[rank - 2].constant()));
  }
  const int64_t axis = mask == 0 && d.one_in(3) ? -2 : -1;
  const std::string weights = inner(d, d.add("softmax", {scores}, {{"axis", axis}}));
  d.offer({d.add("matmul", {weights, d.leaf(shape).name}), axis == -1 ? 1.0 : 2.0});
}

void norm_before_products(Draft& d) {
  Operand x = d.pick(1);
  if (!d.shape_of(x).back().constant()) x = d.input({d.shape_of(x).back(), d.extent({32})});
  const Dims& shape = d.shape_of(x);
  const Dim& width = shape.back();
  const Operand gain = d.one_in(8) ? d.input({width}) : d.known({width});
  const Attributes attrs = {{"eps", 0.5}};
  std::string normed = d.one_in(4) ? either_way(d, "mul", d.add("rms_norm", {x.name}, attrs), gain.name)
                                   : d.add("rms_norm", {x.name, gain.name}, attrs);
  inner(d, normed);
  const Dim rows = product(Dims(shape.begin(), shape.end() - 1));
  if (d.one_in(4)) normed = d.add("reshape", {normed}, {{"shape", Dims{rows, width}}});
  for (int count = 1 + d.below(2); count > 0; --count) {
    const Dim columns = d.extent(shape);
    const bool transposed = d.one_in(3);
    const Operand weight =
        d.known(transposed ? Dims{columns, width} : Dims{width, columns}, 1 / std::sqrt(*width.constant()));
    inner(d, weight.name);
    d.offer({d.add("matmul", {normed, transposed ? d.add("transpose", {weight.name}) : weight.name}), 1.5});
  }
}

/// Convolutions with a batch norm, a residual and a pooling between them.
void convolutions(Draft& d) {
  const int spatial = 1 + d.below(2), groups = d.one_of({1, 1, 2});
  const bool channels_last = d.one_in(5);
  const auto laid = [&](const Dim& outer, int64_t channels, Dims pixels) {
    pixels.resize(spatial, 1);
    pixels.insert(channels_last ? pixels.end() : pixels.begin(), channels);
    pixels.insert(pixels.begin(), outer);
    return pixels;
  };
  int64_t channels = groups * d.one_of({1, 3});
  std::string value = d.input(laid(d.one_of({1, 2}), channels, {d.one_of({5, 8}), 6})).name;
  for (int count = 1 + d.below(2); count > 0; --count) {
    const int64_t filters = groups * d.one_of({1, 2, 3}), taps = d.one_of({1, 1, 3});
    const Dims shape = laid(filters, channels / groups, {taps, taps});
    const Operand weight = d.one_in(6) ? d.input(shape) : d.known(shape, 0.3);
    const Attributes attrs = {{"padding", Dims{taps / 2}},
                              {"stride", Dims{d.one_of({1, 1, 2})}},
                              {"groups", int64_t{groups}},
                              {"channels_last", channels_last}};
    const std::string sums = inner(d, d.add("conv", {value, weight.name}, attrs));
    const auto for_channels = [&] { return d.known(laid(1, filters, {})).name; };
    value = d.add("tanh",
                  {d.add("add", {either_way(d, "mul", inner(d, d.add("sub", {sums, for_channels()})), for_channels()),
                                 for_channels()})});
    if (d.one_in(6)) value = d.add("add", {value, sums});
    if (d.one_in(3)) value = d.add("max_pool", {value}, {{"kernel", Dims{1}}, {"stride", Dims{2}}, {"axes", Dims{2}}});
    if (channels_last && spatial == 1) break;
    channels = filters;
  }
  d.offer({d.one_in(3) ? d.add("mean", {value}, {{"axes", Dims{2}}}) : value, 2});
}

}  // namespace

void add_random_pattern(Draft& draft) {
  draft.one_of({duplicates, identity, identity, division, undone, constant_expression, attention, attention,
                norm_before_products, norm_before_products, convolutions, convolutions})(draft);
}

}  // namespace weft::test
