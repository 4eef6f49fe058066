// The shape rules and references of the reductions and of matmul. The references sum in f64.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/ops.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

Types infer_reduction(const TensorType& input, DType type, Attributes& attrs) {
  Dims every_axis;
  for (std::int64_t axis = 0; axis < std::ssize(input.shape); ++axis) every_axis.emplace_back(axis);
  std::vector<std::size_t> axes = normal_axes(attrs, "axes", input, every_axis);
  if (axes.empty() && !input.shape.empty())
    throw Error(Error::bad_argument, "the attribute axes is empty", "leave it out to reduce all axes");
  std::ranges::sort(axes);
  attrs["axes"] = Dims(axes.begin(), axes.end());

  if (attrs.contains("initial")) {
    if (!is_float(input.type)) fail("the attribute initial is only for floats, but got {}", to_string(input));
    normal_double(attrs, "initial", 0);
  }
  const bool keepdims = normal_bool(attrs, "keepdims", false);
  Dims shape;
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) {
      shape.push_back(input.shape[axis]);
    } else if (keepdims) {
      shape.emplace_back(1);
    }
  }
  return {{type, std::move(shape)}};
}

double initial_or(const Attributes& attrs, double identity) {
  return attrs.contains("initial") ? std::get<double>(attrs.at("initial")) : identity;
}

/// Calls `reduce` on the range of the elements that give each one of the output.
template <class Number, class Reduce>
void reduce_rows(std::vector<Number> (*load)(const Tensor&), const Tensor& input, const Tensor& output,
                 const Attributes& attrs, const Reduce& reduce) {
  const Shape axes = evaluate(std::get<Dims>(attrs.at("axes")), {});
  std::vector<int> order;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());

  const std::vector<Number> values = load(input.permute(order));
  std::vector<Number> results(output.size());
  const std::size_t length = values.size() / results.size();
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = reduce(values.data() + i * length, values.data() + (i + 1) * length);
  }
  store_elements(results, output);
}

}  // namespace

Types infer_sum(const Types& inputs, Attributes& attrs) {
  const DType type = inputs[0].type;
  if (type == DType::boolean) return infer_reduction(inputs[0], DType::i32, attrs);  // A count always fits.
  return infer_reduction(inputs[0], is_float(type) || type == DType::u64 ? type : DType::i64, attrs);
}

Types infer_mean(const Types& inputs, Attributes& attrs) {
  return infer_reduction(inputs[0], is_float(inputs[0].type) ? inputs[0].type : DType::f32, attrs);
}

Types infer_reduce_max(const Types& inputs, Attributes& attrs) {
  return infer_reduction(inputs[0], inputs[0].type, attrs);
}

void interpret_sum(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  if (!is_float(inputs[0].type())) {
    return reduce_rows(load_wholes, inputs[0], outputs[0], attrs,
                       [](const Whole* begin, const Whole* end) { return std::accumulate(begin, end, Whole{0}); });
  }
  reduce_rows(load_elements, inputs[0], outputs[0], attrs,
              [initial = initial_or(attrs, -0.0)](const double* begin, const double* end) {
                return CompensatedSum({begin, end}).total() + initial;
              });
}

void interpret_mean(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  reduce_rows(load_elements, inputs[0], outputs[0], attrs,
              [](const double* begin, const double* end) { return CompensatedSum({begin, end}).mean(end - begin); });
}

void interpret_reduce_max(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  if (!is_float(inputs[0].type())) {
    return reduce_rows(load_wholes, inputs[0], outputs[0], attrs,
                       [](const Whole* begin, const Whole* end) { return *std::max_element(begin, end); });
  }
  const auto greater = [](double a, double b) { return a == b && std::signbit(b) ? a : max_or_nan(a, b); };
  reduce_rows(load_elements, inputs[0], outputs[0], attrs, [&](const double* begin, const double* end) {
    return std::accumulate(begin, end, initial_or(attrs, -HUGE_VAL), greater);
  });
}

Types infer_matmul(const Types& inputs, Attributes& attrs) {
  const Dims &a = inputs[0].shape, &b = inputs[1].shape;
  if (!is_float(inputs[0].type) || inputs[0].type != inputs[1].type) {
    throw Error(Error::bad_argument, fmt::format("it needs floats of one type, but got {}", describe_types(inputs)),
                "add a cast");
  }
  if (a.empty() || b.empty()) fail("each operand needs an axis, but they are {}", describe_types(inputs));
  const Dim& rows = b[b.size() == 1 ? 0 : b.size() - 2];
  if (a.back() != rows) {
    fail("cannot multiply {}: the inner extents {} and {} differ", describe_types(inputs), to_string(a.back()),
         to_string(rows));
  }
  std::optional<Dims> shape = broadcast(leading(a, 2), leading(b, 2));
  if (!shape) fail("the batch axes of {} do not broadcast", describe_types(inputs));
  if (a.size() > 1) shape->push_back(a[a.size() - 2]);
  if (b.size() > 1) shape->push_back(b.back());
  const DType type = normal_type(attrs, "type", inputs[0].type);
  if (!is_float(type)) fail("the attribute type must be a float type, but is {}", to_string(type));
  return {{type, std::move(*shape)}};
}

void interpret_matmul(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  const Tensor a = inputs[0].rank() == 1 ? inputs[0].reshape({1, inputs[0].size()}) : inputs[0];
  const Tensor b = inputs[1].rank() == 1 ? inputs[1].reshape({inputs[1].size(), 1}) : inputs[1];
  const std::int64_t m = a.shape()[a.rank() - 2], k = a.shape().back(), n = b.shape().back();
  const auto load_batches = [&](const Tensor& operand) {
    Shape shape(outputs[0].shape().begin(), outputs[0].shape().begin() + std::max(a.rank(), b.rank()) - 2);
    shape.insert(shape.end(), operand.shape().end() - 2, operand.shape().end());
    return load_elements(broadcast_view(operand, shape));
  };
  const std::vector<double> left = load_batches(a), right = load_batches(b);

  std::vector<double> sums(outputs[0].size());
  for (std::int64_t row = 0; row < std::ssize(sums) / n; ++row) {
    // Compensating only the sums of short blocks costs next to nothing.
    constexpr std::int64_t block = 64;
    double* to = &sums[row * n];
    std::vector<CompensatedSum> totals(n);
    for (std::int64_t i = 0; i < k; ++i) {
      const double factor = left[row * k + i];
      const double* from = &right[(row / m * k + i) * n];
      for (std::int64_t j = 0; j < n; ++j) to[j] += factor * from[j];
      if ((i + 1) % block != 0 && i + 1 != k) continue;
      for (std::int64_t j = 0; j < n; ++j) totals[j].add(std::exchange(to[j], 0));
    }
    std::ranges::transform(totals, to, &CompensatedSum::total);
  }
  store_elements(sums, outputs[0]);
}

}  // namespace weft::graph
