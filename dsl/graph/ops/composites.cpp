// The shape rules and references of softmax, the norms and attention. The references compute in f64, and share nothing
// with the expansions, so each checks the other.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/hiding.h"
#include "dsl/graph/ops/ops.h"
#include "dsl/graph/ops/updates.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

void check_float_rows(const TensorType& x) {
  if (!is_float(x.type) || x.shape.empty()) fail("it needs floats with one axis or more, but got {}", to_string(x));
}

void softmax_in_place(std::span<double> row) {
  const double top = std::accumulate(row.begin(), row.end(), row.front(), max_or_nan);
  for (double& value : row) value = std::exp(value - top);
  const double total = CompensatedSum(row).total();
  for (double& value : row) value /= total;
}

void normalise(const TensorList& inputs, const Tensor& output, const Attributes& attrs, bool centre) {
  const double eps = std::get<double>(attrs.at("eps"));
  const std::size_t width = inputs[0].shape().back();
  std::vector<double> values = load_elements(inputs[0]);
  const std::vector<double> gain = inputs.size() > 1 ? load_elements(inputs[1]) : std::vector(width, 1.0);
  // Adding -0.0 changes no value, and no sign of zero.
  const std::vector<double> bias = inputs.size() > 2 ? load_elements(inputs[2]) : std::vector(width, -0.0);
  for (std::size_t start = 0; start < values.size(); start += width) {
    const std::span row(&values[start], width);
    const double mean = centre ? CompensatedSum(row).mean(width) : 0;
    CompensatedSum squares;
    for (const double value : row) squares.add((value - mean) * (value - mean));
    const double deviation = std::sqrt(squares.mean(width) + eps);
    for (std::size_t i = 0; i < width; ++i) row[i] = (row[i] - mean) / deviation * gain[i] + bias[i];
  }
  store_elements(values, output);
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
  if (!attrs.emplace("causal", is_causal).second)
    fail("the attributes is_causal and causal mean the same, and it has both");
  attrs.erase("is_causal");
}

}  // namespace

Types infer_softmax(const Types& inputs, Attributes& attrs) {
  check_float_rows(inputs[0]);
  normal_axis(attrs, inputs[0], -1);
  return {inputs[0]};
}

void interpret_softmax(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const auto [outer, extent, inner] = around_axis(inputs[0].shape(), std::get<std::int64_t>(attrs.at("axis")));
  std::vector<double> values = load_elements(inputs[0]), row(extent);
  for (std::int64_t i = 0; i < outer * inner; ++i) {
    double* first = &values[i / inner * extent * inner + i % inner];
    for (std::int64_t j = 0; j < extent; ++j) row[j] = first[j * inner];
    softmax_in_place(row);
    for (std::int64_t j = 0; j < extent; ++j) first[j * inner] = row[j];
  }
  store_elements(values, outputs[0]);
}

Types infer_norm(const Types& inputs, Attributes& attrs) {
  const TensorType& x = inputs[0];
  check_float_rows(x);
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (is_float(inputs[i].type) && inputs[i].shape.size() == 1 && inputs[i].shape[0] == x.shape.back()) continue;
    fail("the {} for {} must be floats of shape [{}], but is {}", i == 1 ? "gain" : "bias", to_string(x),
         to_string(x.shape.back()), to_string(inputs[i]));
  }
  if (const std::size_t axis = normal_axis(attrs, x, -1); axis + 1 != x.shape.size()) {
    throw Error(Error::bad_argument,
                fmt::format("it normalises only the last axis, but got axis {} of {}", axis, to_string(x)),
                "move the axis to the end with a transpose, or join the last axes with a reshape");
  }
  attrs.erase("axis");
  const double eps = normal_double(attrs, "eps", 1e-5);
  if (!std::isfinite(eps) || eps < 0) fail("the attribute eps must be finite and not negative, but is {}", eps);
  return {x};
}

void interpret_rms_norm(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  normalise(inputs, outputs[0], attrs, /*centre=*/false);
}

void interpret_layer_norm(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  normalise(inputs, outputs[0], attrs, /*centre=*/true);
}

std::optional<Dim> head_group_size(const Dims& q, const Dims& k, const Dims& v) {
  const auto heads = [](const Dims& shape) { return shape.size() < 3 ? Dim(1) : shape[shape.size() - 3]; };
  const Dim shared = heads(k) == 1 ? heads(v) : heads(k);
  if (shared == 1 || heads(q) == shared) return std::nullopt;
  return heads(q).divided_by(shared);
}

Types infer_flash_attn(const Types& inputs, Attributes& attrs) {
  if (inputs.size() == 4) {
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

void interpret_flash_attn(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  if (inputs.size() == 4) {
    const auto rows = [](const Tensor& tensor) { return tensor.shape()[tensor.rank() - 2]; };
    const std::int64_t position = checked_position(inputs[3], inputs[0], inputs[1]);
    const auto used = [&](const Tensor& cache) {
      return cache.slice(cache.rank() - 2, 0, position + rows(inputs[0])).dense();
    };
    return interpret_flash_attn({inputs[0], used(inputs[1]), used(inputs[2])}, outputs, attrs);
  }
  const bool causal = std::get<bool>(attrs.at("causal"));
  const Hiding hiding = hiding_of(attrs);
  const double fill = as_computed(fill_of(attrs), outputs[0].type());
  const double scale = std::get<double>(attrs.at("scale"));
  const Shape& shape = outputs[0].shape();
  const auto [batches, queries, width] = around_axis(shape, std::ssize(shape) - 2);
  const std::int64_t depth = inputs[1].shape().back(), keys = inputs[1].shape()[inputs[1].rank() - 2];
  const std::vector<double> q = load_elements(inputs[0]), k = load_elements(inputs[1]), v = load_elements(inputs[2]);
  const auto q_of = source_matrices(inputs[0].shape(), shape), k_of = source_matrices(inputs[1].shape(), shape),
             v_of = source_matrices(inputs[2].shape(), shape);

  std::vector<double> results(outputs[0].size());
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    for (std::int64_t i = 0; i < queries; ++i) {
      const double* query = &q[(q_of[batch] * queries + i) * depth];
      const std::int64_t visible = causal ? i + keys - queries + 1 : keys;
      std::vector<double> weights(hiding == Hiding::skip ? std::max<std::int64_t>(visible, 0) : keys);
      for (std::int64_t j = 0; j < std::ssize(weights); ++j) {
        weights[j] = std::inner_product(query, query + depth, &k[(k_of[batch] * keys + j) * depth], 0.0) * scale;
        if (j >= visible) weights[j] = hiding == Hiding::add ? weights[j] + fill : fill;
      }
      const auto has_no_weight = [](double score) { return score == -HUGE_VAL; };
      if (hiding == Hiding::skip && std::ranges::all_of(weights, has_no_weight)) continue;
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

}  // namespace weft::graph
