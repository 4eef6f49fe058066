#include <weft/functional.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ops/attention.h"
#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/rows.h"
#include "dsl/graph/ops/updates.h"

namespace weft::graph::builtin {
namespace {

/// PyTorch's mask starts at the first key and ours ends at the last, so they agree only if the queries `are_level` with
/// the keys.
void respell_is_causal(Attributes& attrs, bool are_level, const Types& inputs) {
  if (!attrs.contains("is_causal")) return;
  const bool is_causal = normal_bool(attrs, "is_causal", false);
  if (is_causal && !are_level) {
    throw Error(Error::bad_argument,
                fmt::format("PyTorch's is_causal puts the first query level with the first key, so it needs as many "
                            "queries as keys and no position, but got {}",
                            describe_types(inputs)),
                "the attribute causal puts the last query level with the last key");
  }
  rename_attribute(attrs, "is_causal", "causal");
}

void check_bias(const TensorType& bias, Dims scores, const Dim& keys) {
  scores.back() = keys;
  if (is_float(bias.type) && bias.shape.size() >= 2 && broadcast(bias.shape, scores) == scores) return;
  fail("the bias must be floats [..., Q, K] that broadcast to {}, but is {}", describe_dims(scores), to_string(bias));
}

Types infer_flash_attn(const Types& inputs, Attributes& attrs) {
  if (!normal_bool(attrs, "biased", false)) attrs.erase("biased");
  if (has_bias(attrs) && inputs.size() != 4) fail("with the attribute biased, it needs the bias as a fourth input");
  if (inputs.size() == 4 && !has_bias(attrs)) {
    check_position_type(inputs[3]);
    respell_is_causal(attrs, /*are_level=*/false, inputs);
    if (hiding_of(attrs) != Hiding::skip) fail("with a position, the attribute hidden must be \"skip\"");
    return infer_flash_attn({inputs.begin(), inputs.end() - 1}, attrs);
  }
  const Dims &q = inputs[0].shape, &k = inputs[1].shape, &v = inputs[2].shape;
  const DType type = inputs[0].type;
  if (!is_float(type) || inputs[1].type != type || inputs[2].type != type) {
    throw Error(Error::bad_argument, fmt::format("it needs floats of one type, but got {}", describe_types(inputs)),
                "add a cast");
  }
  if (std::min({q.size(), k.size(), v.size()}) < 2 || q.back() != k.back() || k[k.size() - 2] != v[v.size() - 2]) {
    fail("it needs q [..., Q, D], k [..., K, D] and v [..., K, Dv], but got {}", describe_types(inputs));
  }
  std::optional<Dims> shape = broadcast(leading(k, 2), leading(v, 2));
  const bool is_grouped = head_group_size(q, k, v).has_value();
  if (shape && is_grouped) shape->back() = 1;
  if (shape) shape = broadcast(leading(q, 2), *shape);
  if (!shape) {
    throw Error(Error::bad_argument, fmt::format("the leading axes of {} do not broadcast", describe_types(inputs)),
                "q's heads, on axis -3, may also be a multiple of k's and v's");
  }
  shape->push_back(q[q.size() - 2]);
  shape->push_back(v.back());
  if (has_bias(attrs)) check_bias(inputs[3], *shape, k[k.size() - 2]);
  // The expansion gives the groups an axis of their own.
  if (is_grouped && shape->size() == max_rank) {
    throw Error(
        Error::bad_argument,
        fmt::format("with grouped heads it takes at most {} axes, but got {}", max_rank - 1, describe_types(inputs)),
        "join two leading axes with a reshape");
  }

  respell_is_causal(attrs, q[q.size() - 2] == k[k.size() - 2], inputs);
  normal_bool(attrs, "causal", false);
  if (normal_double(attrs, "fill", -HUGE_VAL) == -HUGE_VAL) attrs.erase("fill");
  if (hiding_of(attrs) == Hiding::skip) {
    if (attrs.contains("fill")) fail(R"(with the attribute fill, the attribute hidden must be "replace" or "add")");
    attrs.erase("hidden");
  }
  const auto head_size = q.back().constant();
  if (!head_size && !attrs.contains("scale")) {
    fail("the head size {} is symbolic, so the attribute scale is needed", to_string(q.back()));
  }
  normal_double(attrs, "scale", 1 / std::sqrt(static_cast<double>(head_size.value_or(1))));
  return {{type, std::move(*shape)}};
}

/// For each matrix of the output, the number of the matrix of an operand that goes into it.
std::vector<std::int64_t> source_matrices(const Shape& operand, const Shape& output) {
  std::vector<std::int64_t> sources = {0};
  const std::size_t added = output.size() - operand.size();
  for (std::size_t axis = 0; axis + 2 < output.size(); ++axis) {
    const std::int64_t extent = axis < added ? 1 : operand[axis - added];
    std::vector<std::int64_t> longer;
    for (const std::int64_t source : sources) {
      // The division covers equal extents, broadcasting and grouped heads alike.
      for (std::int64_t i = 0; i < output[axis]; ++i) longer.push_back(source * extent + i / (output[axis] / extent));
    }
    sources = std::move(longer);
  }
  return sources;
}

void interpret_flash_attn(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  if (inputs.size() == 4 && !has_bias(attrs)) {
    const auto rows = [](const Tensor& tensor) { return tensor.shape()[tensor.rank() - 2]; };
    const std::int64_t position = checked_position(inputs[3], inputs[0], inputs[1]);
    const auto used = [&](const Tensor& cache) {
      return cache.slice(cache.rank() - 2, 0, position + rows(inputs[0])).dense();
    };
    return interpret_flash_attn({inputs[0], used(inputs[1]), used(inputs[2])}, outputs, attrs);
  }
  const bool causal = attr<bool>(attrs, "causal");
  const Hiding hiding = hiding_of(attrs);
  const double fill = as_computed(fill_of(attrs), outputs[0].type());
  const double scale = attr<double>(attrs, "scale");
  const Shape& shape = outputs[0].shape();
  const auto [batches, queries, width] = around_axis(shape, std::ssize(shape) - 2);
  const std::int64_t depth = inputs[1].shape().back(), keys = inputs[1].shape()[inputs[1].rank() - 2];
  const std::vector<double> q = load_elements(inputs[0]), k = load_elements(inputs[1]), v = load_elements(inputs[2]);
  const auto q_of = source_matrices(inputs[0].shape(), shape), k_of = source_matrices(inputs[1].shape(), shape),
             v_of = source_matrices(inputs[2].shape(), shape);
  Shape scores = shape;
  scores.back() = keys;
  std::vector<double> bias;
  if (has_bias(attrs)) bias = load_elements(broadcast_view(inputs[3], scores));

  std::vector<double> results(outputs[0].size());
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    for (std::int64_t i = 0; i < queries; ++i) {
      const double* query = q.data() + (q_of[batch] * queries + i) * depth;
      const std::int64_t visible = causal ? i + keys - queries + 1 : keys;
      std::vector<double> weights(hiding == Hiding::skip ? std::max<std::int64_t>(visible, 0) : keys);
      for (std::int64_t j = 0; j < std::ssize(weights); ++j) {
        weights[j] = std::inner_product(query, query + depth, k.data() + (k_of[batch] * keys + j) * depth, 0.0) * scale;
        if (!bias.empty()) weights[j] += as_computed(bias[(batch * queries + i) * keys + j], outputs[0].type());
        if (j >= visible) weights[j] = hiding == Hiding::add ? weights[j] + fill : fill;
      }
      const auto has_no_weight = [](double score) { return score == -HUGE_VAL; };
      if (keys == 0 || (hiding == Hiding::skip && std::ranges::all_of(weights, has_no_weight))) continue;
      softmax_in_place(weights);
      std::vector<CompensatedSum> sums(width);
      for (std::int64_t j = 0; j < std::ssize(weights); ++j) {
        const double* value = &v[(v_of[batch] * keys + j) * width];
        for (std::int64_t d = 0; d < width; ++d) sums[d].add(weights[j] * value[d]);
      }
      std::ranges::transform(sums, &results[(batch * queries + i) * width], &CompensatedSum::total);
    }
  }
  store_elements(results, outputs[0]);
}

/// Makes two axes of an operand's heads, the second of extent `group`.
std::string split_heads(Builder& builder, const std::string& operand, const Dim& group) {
  Dims shape = builder.type_of(operand).shape;
  if (shape.size() < 3) return operand;
  shape[shape.size() - 3] = *shape[shape.size() - 3].divided_by(group);
  shape.insert(shape.end() - 2, group);
  return builder.add("reshape", {operand}, {{"shape", shape}});
}

void expand_flash_attn(Builder& builder, const Node& node) {
  std::string q = node.inputs[0], k = node.inputs[1], v = node.inputs[2];
  Types types;
  for (const std::string& input : node.inputs) types.push_back(builder.type_of(input));
  const DType type = types[0].type, wide = compute_type(type);
  const std::optional<Dim> group = head_group_size(types[0].shape, types[1].shape, types[2].shape);
  if (group) {
    q = split_heads(builder, q, *group);
    k = split_heads(builder, k, 1);
    v = split_heads(builder, v, 1);
  }
  k = builder.add("transpose", {k}, {{"dim0", std::int64_t{-2}}, {"dim1", std::int64_t{-1}}});

  NodeChain chain(builder, q);
  chain.then("matmul", {k}, {{"type", to_string(wide)}});
  chain.then("mul", {builder.add_scalar(attr<double>(node, "scale"), wide)});
  if (has_bias(node.attrs)) {
    const Dims& shape = types[3].shape;
    const bool is_shared = shape.size() < 3 || shape[shape.size() - 3] == 1;
    const std::string bias = group ? split_heads(builder, node.inputs[3], is_shared ? 1 : *group) : node.inputs[3];
    chain.then("add", {builder.add("cast", {bias}, {{"type", to_string(wide)}})});
  }
  const bool causal = attr<bool>(node, "causal");
  const Hiding hiding = hiding_of(node.attrs);
  if (causal && hiding != Hiding::skip) {
    chain.then("causal_mask", {}, {{"fill", fill_of(node.attrs)}, {"hidden", node.attrs.at("hidden")}});
  } else if (causal) {
    chain.then("causal_mask");
  }
  // With these initial terms, a row that is all -inf gets weights of 0 and not NaN. They change no other row, since its
  // total is at least 1.
  std::map<std::string, double> initials;
  if (hiding == Hiding::skip) {
    initials["peak"] =
        wide == DType::f64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
    initials["total"] = 0x1p-60;
  }
  chain.follow(ops::softmax(), -1, {}, initials);
  // With more queries than keys, the first rows are wholly masked. A NaN among the keys must not reach them.
  const auto rows = [](const TensorType& operand) { return operand.shape[operand.shape.size() - 2]; };
  if (causal && hiding == Hiding::skip && !is_never_negative(rows(types[1]) - rows(types[0]))) {
    chain.then("causal_mask", {}, {{"fill", 0.0}});
  }
  // With more keys than this, an equal share is a denormal f16, so the shares are scaled up while they are f16s.
  constexpr double many_keys = 1 << 14;
  if (type == DType::f16 && rows(types[1]).constant().value_or(0) > many_keys) {
    chain.then("mul", {builder.add_scalar(many_keys, wide)}).cast(wide, type);
    chain.then("matmul", {v}, {{"type", to_string(wide)}});
    chain.then("mul", {builder.add_scalar(1 / many_keys, wide)}).cast(wide, type);
  } else {
    chain.cast(wide, type).then("matmul", {v});
  }
  if (group) {
    Attributes attrs = node.attrs;
    chain.then("reshape", {}, {{"shape", infer_flash_attn(types, attrs)[0].shape}});
  }
  chain.end(node);
}

}  // namespace

extern constexpr Op flash_attn = {
    .name = "flash_attn",
    .inputs = {.min = 3, .max = 4, .position = RowPosition{.input = 3, .rows = 0, .among = 1}},
    .attributes = {"causal", "scale", "hidden", "fill", "is_causal", "biased"},
    .infer = infer_flash_attn,
    .reference = interpret_flash_attn,
    .op_class = Composite{.expand = expand_flash_attn},
};

}  // namespace weft::graph::builtin

weft::Value weft::flash_attn(const Value& q, const Value& k, const Value& v, bool causal, std::optional<double> scale) {
  Attributes attrs = {{"causal", causal}};
  if (scale) attrs["scale"] = *scale;
  return graph::call(graph::builtin::flash_attn, {q, k, v}, attrs);
}

weft::Value weft::flash_attn(const Value& q, const Value& k, const Value& v, const Value& position, bool causal,
                             std::optional<double> scale) {
  Attributes attrs = {{"causal", causal}};
  if (scale) attrs["scale"] = *scale;
  return graph::call(graph::builtin::flash_attn, {q, k, v, position}, attrs);
}

weft::Value weft::functional::biased_attn(const Value& q, const Value& k, const Value& v, const Value& bias,
                                          bool causal, std::optional<double> scale) {
  Attributes attrs = {{"causal", causal}, {"biased", true}};
  if (scale) attrs["scale"] = *scale;
  return graph::call(graph::builtin::flash_attn, {q, k, v, bias}, attrs);
}
