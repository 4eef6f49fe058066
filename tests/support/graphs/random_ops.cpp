// One step for each family of ops.

#include <algorithm>
#include <cmath>

#include "tests/support/graphs/draft.h"

namespace weft::test {
namespace {

using std::int64_t;

double typical(const Dim& extent) { return static_cast<double>(extent.evaluate({{"n", 6}})); }

/// x² + 1, which is safe to divide by and to take the root of.
std::string positive(Draft& d, const Operand& x) { return d.add("add", {d.add("mul", {x.name, x.name}), d.scalar(1)}); }

Operand exact_operand(Draft& d, const Operand& like) { return like.exact ? like : d.input(d.shape_of(like)); }

void unary(Draft& d) {
  const Operand x = d.pick();
  const std::string op = d.one_of({"neg", "relu", "gelu", "silu", "tanh", "erf", "exp", "sqrt", "rsqrt", "log"});
  if (op == "log") return d.offer({d.add(op, {positive(d, x)}), x.size});
  if (op == "exp") return d.offer({d.add(op, {d.add("tanh", {x.name})}), 2});
  if (op == "sqrt" || op == "rsqrt") return d.offer({d.add(op, {positive(d, x)}), op == "sqrt" ? x.size + 0.5 : 1});
  d.offer({d.add(op, {x.name}), op == "tanh" || op == "erf" ? 1 : x.size, x.exact && (op == "neg" || op == "relu")});
}

void binary(Draft& d) {
  Operand a = d.pick();
  Operand b = d.partner(a);
  if (d.one_in(2)) std::swap(a, b);
  const std::string op = d.one_of({"add", "add", "sub", "mul", "mul", "div", "max", "min"});
  if (op == "div") return d.offer({d.add(op, {a.name, positive(d, b)}), a.size});
  d.offer({d.add(op, {a.name, b.name}), op == "mul" ? 1.7 * a.size * b.size : std::hypot(a.size, b.size)});
}

void choice(Draft& d) {
  const Operand a = d.pick();
  const Operand b = d.partner(a);
  const char* op = d.one_of({"eq", "ne", "lt", "le", "gt", "ge"});
  const std::string condition =
      d.one_in(6) ? d.typed_input(DType::boolean, d.shape_of(d.input(d.shape_of(a))))
                  : d.add(op, {exact_operand(d, a).name, d.one_in(2) ? d.scalar(0) : exact_operand(d, b).name});
  if (d.one_in(5)) d.expose(condition);
  if (d.one_in(6)) d.expose(d.add("sum", {condition}));
  d.offer({d.add("select", {condition, a.name, b.name}), std::max(a.size, b.size), a.exact && b.exact});
}

void conversion(Draft& d) {
  const Operand x = d.pick();
  const auto cast = [&](const std::string& value, DType type) {
    return d.add("cast", {value}, {{"type", to_string(type)}});
  };
  if (d.one_in(3)) {
    const DType wider = size_of(d.type()) == 2 ? DType::f32 : DType::f64;
    return d.offer({cast(d.add("add", {cast(x.name, wider), x.name}), d.type()), 2 * x.size});
  }
  const DType type = d.one_of({DType::i32, DType::i32, DType::boolean, DType::f16, DType::bf16});
  const std::string narrow = cast(exact_operand(d, x).name, type);
  if (d.one_in(4)) d.expose(narrow);
  if (type != DType::i32 || d.one_in(2)) return d.offer({cast(narrow, d.type()), x.size, true});
  const char* op = d.one_of({"add", "mul", "max"});
  const std::string integers = d.add(op, {narrow, d.typed_input(DType::i32, {})});
  d.offer({d.add("add", {integers, x.name}), 4 * x.size});
}

void reduction(Draft& d) {
  const Operand x = d.pick(1);
  const Dims& shape = d.shape_of(x);
  Dims axes;
  double count = 1;
  const bool only_last = d.one_in(2);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_last_chance = axes.empty() && axis + 1 == std::ssize(shape);
    if ((only_last || d.one_in(2)) && !is_last_chance) continue;
    axes.emplace_back(axis);
    count *= typical(shape[axis]);
  }
  const std::string op = d.one_of({"sum", "mean", "reduce_max"});
  const bool keepdims = d.one_in(2);
  const double growth = op == "sum" ? count : op == "mean" ? 1 : 2;
  const Operand reduced{d.add(op, {x.name}, {{"axes", axes}, {"keepdims", keepdims}}), growth * x.size};
  if (!keepdims || op == "sum" || d.one_in(3)) return d.offer(reduced);
  d.offer({d.add("sub", {x.name, reduced.name}), reduced.size + x.size});
}

void normalisation(Draft& d) {
  const Operand x = d.pick(1);
  const Dims& shape = d.shape_of(x);
  const std::string op = d.one_of({"softmax", "rms_norm", "layer_norm"});
  if (op == "softmax") {
    return d.offer({d.add(op, {x.name}, {{"axis", int64_t{d.one_in(2) ? -1 : d.below(shape.size())}}})});
  }
  std::vector<std::string> inputs = {x.name};
  for (int extra = is_plain(shape.back()) ? d.below(op == "rms_norm" ? 2 : 3) : 0; extra > 0; --extra) {
    inputs.push_back(d.leaf({shape.back()}).name);
  }
  // A small eps would magnify the errors of a row that is nearly flat.
  const bool is_spread = x.exact && shape.back().constant().value_or(1) >= 8;
  d.offer({d.add(op, inputs, {{"eps", is_spread ? 1e-5 : 0.5}}), 2});
}

void product_of_matrices(Draft& d) {
  const Operand a = d.pick(1);
  const Dims& shape = d.shape_of(a);
  const Dim& depth = shape.back();
  const Dims rows(shape.begin(), shape.end() - 1);
  if (shape.size() > 1 && d.one_in(6) && Draft::fits({product(rows), rows.back()})) {
    const std::string transposed = d.add("transpose", {a.name}, {{"perm", last_two_swapped(shape.size())}});
    return d.offer({d.add("matmul", {a.name, transposed}), typical(depth) * a.size * a.size});
  }
  if (!is_plain(depth)) return;
  Dims other = {depth};
  if (!d.one_in(8)) other.emplace_back(d.extent(shape.size() > 1 ? rows : shape));
  if (other.size() == 2 && shape.size() > 2 && d.one_in(2) && Draft::fits({product(other), shape.end()[-3]})) {
    other.insert(other.begin(), shape.end()[-3]);
  }
  const Operand b = d.leaf(other, 1 / std::sqrt(typical(depth)));
  d.offer({d.add("matmul", {a.name, b.name}), a.size * b.size * std::sqrt(typical(depth))});
}

void reshape(Draft& d) {
  const Operand x = d.pick(1);
  Dims shape = d.shape_of(x);
  const int axis = d.below(shape.size());
  const int factor = d.one_of({1, 2, 2, 3});
  if (const std::optional<Dim> rest = shape[axis].divided_by(factor); rest && shape.size() < 4 && !d.one_in(3)) {
    shape[axis] = factor;
    shape.insert(shape.begin() + axis, *rest);
  } else if (axis > 0) {
    shape[axis - 1] = shape[axis - 1] * shape[axis];
    shape.erase(shape.begin() + axis);
  } else {
    std::ranges::reverse(shape);
  }
  d.offer({d.add("reshape", {x.name}, {{"shape", shape}}), x.size, x.exact});
}

void transpose(Draft& d) {
  const Operand x = d.pick(2);
  const std::vector<int> perm = d.permutation(static_cast<int>(d.shape_of(x).size()));
  d.offer({d.add("transpose", {x.name}, {{"perm", Dims(perm.begin(), perm.end())}}), x.size, x.exact});
}

void cut(Draft& d) {
  const Operand x = d.pick(1);
  const int axis = d.below(d.shape_of(x).size());
  const int64_t extent = d.shape_of(x)[axis].constant().value_or(1);
  if (extent < 2) return;
  const int64_t middle = 1 + d.below(extent - 1);
  if (d.one_in(2)) {
    for (const std::string& part : d.add_split(x.name, axis, {middle, extent - middle})) {
      d.offer({part, x.size, x.exact});
    }
    return;
  }
  const Attributes attrs = {{"axis", int64_t{axis}},
                            {"start", Dims{d.below(middle)}},
                            {"stop", Dims{middle + d.below(extent - middle + 1)}},
                            {"step", int64_t{d.one_of({1, 1, 2, 3})}}};
  d.offer({d.add("slice", {x.name}, attrs), x.size, x.exact});
}

void concat(Draft& d) {
  const Operand x = d.pick(1);
  Dims shape = d.shape_of(x);
  if (!Draft::fits({product(shape), 3})) return;
  const int axis = d.below(shape.size());
  std::vector<std::string> parts = {x.name};
  shape[axis] = 1 + d.below(3);
  if (std::ranges::all_of(shape, is_plain)) parts.insert(parts.begin() + d.below(2), d.leaf(shape).name);
  if (parts.size() == 1 || d.one_in(3)) parts.push_back(d.add("neg", {x.name}));
  d.offer({d.add("concat", parts, {{"axis", int64_t{axis}}}), std::max(x.size, 1.0), x.exact});
}

void gather(Draft& d) {
  const Operand x = d.pick(1);
  Dims others = d.shape_of(x);
  const int axis = d.below(others.size());
  others[axis] = 2;
  Dims shape = {d.extent(others)};
  if (others.size() < 4 && d.one_in(3)) shape.emplace_back(2);
  if (d.one_in(8)) shape.clear();
  d.offer({d.add("gather", {x.name, d.typed_input(DType::i32, shape)}, {{"axis", int64_t{axis}}}), x.size, x.exact});
}

void rotation(Draft& d) {
  Operand x = d.pick(1);
  if (!d.shape_of(x).back().divided_by(2)) x = d.input({d.extent(), 2 * d.extent({32})});
  d.offer({d.add("rot_pairs", {x.name}), x.size, x.exact});
}

void triangle(Draft& d) {
  const Operand x = d.pick(2);
  d.offer({d.add("causal_mask", {x.name}, {{"fill", d.one_of({0.0, -2.0})}}), std::max(x.size, 2.0), x.exact});
}

void pad(Draft& d) {
  const Operand x = d.pick(1);
  if (!Draft::fits({product(d.shape_of(x)), 3})) return;
  const int before = d.below(4) - 1, after = d.below(2) + (before < 0 ? 1 : 0);
  const Attributes attrs = {{"axes", Dims{d.below(d.shape_of(x).size())}},
                            {"before", Dims{before}},
                            {"after", Dims{after}},
                            {"value", d.one_of({0.0, -2.0})}};
  d.offer({d.add("pad", {x.name}, attrs), std::max(x.size, 2.0), x.exact});
}

void pool(Draft& d) {
  const Operand x = d.pick(1);
  const std::vector<int> order = d.permutation(static_cast<int>(d.shape_of(x).size()));
  const Dims axes(order.begin(), order.begin() + 1 + d.below(std::min<std::size_t>(order.size(), 2)));
  // With this padding a window fits any extent, and holds some element.
  const Attributes attrs = {{"axes", axes},
                            {"kernel", Dims{3}},
                            {"padding", Dims{1}},
                            {"stride", Dims{1 + d.below(3)}},
                            {"ceil_mode", d.one_in(2)}};
  d.offer({d.add("max_pool", {x.name}, attrs), 2 * x.size, x.exact});
}

void argmax(Draft& d) {
  const Operand x = exact_operand(d, d.pick(1));
  const Dims& shape = d.shape_of(x);
  const int axis = d.below(shape.size());
  const std::string positions = d.add("argmax", {x.name}, {{"axes", Dims{axis}}, {"keepdims", d.one_in(2)}});
  if (d.one_in(2)) d.expose(positions);
  d.offer({d.add("cast", {positions}, {{"type", to_string(d.type())}}), typical(shape[axis]), true});
}

void running_sum(Draft& d) {
  const Operand x = d.pick(1);
  const int axis = d.below(d.shape_of(x).size());
  d.offer({d.add("cumsum", {x.name}, {{"axis", int64_t{axis}}}), typical(d.shape_of(x)[axis]) * x.size});
}

void flash_attn(Draft& d) {
  const Operand q = d.pick(2);
  Dims shape = d.shape_of(q);
  if (!std::ranges::all_of(shape, is_plain)) return;
  const Dims rows(shape.begin(), shape.end() - 1);
  if (d.one_in(2) || !Draft::fits({product(rows), rows.back()})) shape.end()[-2] = d.extent(shape);
  if (shape.size() > 2) shape.end()[-3] = shape.end()[-3].divided_by(d.one_of({1, 2, 3})).value_or(1);
  const Operand k = d.leaf(shape);
  if (d.one_in(2)) shape.back() = d.extent({product(rows), shape.end()[-2]});
  const Operand v = d.leaf(shape);
  d.offer({d.add("flash_attn", {q.name, k.name, v.name},
                 {{"causal", d.one_in(2)}, {"scale", 1 / std::sqrt(typical(d.shape_of(q).back()))}})});
}

}  // namespace

void add_random_op(Draft& draft) {
  draft.one_of({unary,
                unary,
                unary,
                unary,
                binary,
                binary,
                binary,
                binary,
                binary,
                choice,
                conversion,
                reduction,
                reduction,
                reduction,
                normalisation,
                normalisation,
                product_of_matrices,
                product_of_matrices,
                reshape,
                transpose,
                cut,
                concat,
                gather,
                rotation,
                triangle,
                pad,
                pool,
                argmax,
                running_sum,
                flash_attn})(draft);
}

}  // namespace weft::test
