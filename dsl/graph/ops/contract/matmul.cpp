#include <algorithm>
#include <utility>

#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/define.h"

namespace weft::graph::builtin {
namespace {

DType usual_result(DType operand) {
  return !is_float(operand) ? DType::i32 : size_of(operand) == 1 ? DType::f32 : operand;
}

Types infer_matmul(const Types& inputs, Attributes& attrs) {
  const Dims &a = inputs[0].shape, &b = inputs[1].shape;
  const DType left = inputs[0].type, right = inputs[1].type;
  const auto is_byte = [&](DType type) {
    return size_of(type) == 1 && type != DType::boolean && is_float(type) == is_float(left);
  };
  if ((!is_float(left) || left != right) && !(is_byte(left) && is_byte(right))) {
    throw Error(
        Error::bad_argument,
        fmt::format("it needs floats of one type, or integers or floats of 8 bits, but got {}", describe_types(inputs)),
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
  const DType type = normal_type(attrs, "type", usual_result(left));
  if (is_float(left) ? !is_float(type) : type != DType::i32)
    fail("the attribute type must be {}, but is {}", is_float(left) ? "a float type" : "i32", to_string(type));
  return {{type, std::move(*shape)}};
}

void interpret_matmul(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  const Tensor a = inputs[0].rank() == 1 ? inputs[0].reshape({1, inputs[0].size()}) : inputs[0];
  const Tensor b = inputs[1].rank() == 1 ? inputs[1].reshape({inputs[1].size(), 1}) : inputs[1];
  const std::int64_t m = a.shape()[a.rank() - 2], k = a.shape().back(), n = b.shape().back();
  const auto load_batches = [&](const Tensor& operand) {
    Shape shape(outputs[0].shape().begin(), outputs[0].shape().begin() + (std::max(a.rank(), b.rank()) - 2));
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
  if (is_float(a.type())) return store_elements(sums, outputs[0]);
  store_elements(std::vector<Whole>(sums.begin(), sums.end()), outputs[0]);
}

/// The output ends with the rows of a and the columns of b, of which a vector has none. Before them come the batch
/// axes.
std::vector<IndexMap> read_rows_and_columns(const TypedNode& node) {
  const std::size_t a_rank = node.inputs[0].shape.size(), b_rank = node.inputs[1].shape.size();
  const int last = static_cast<int>(node.output.shape.size()) - 1;
  const Coordinates batch = same_coordinates(std::max({a_rank, b_rank, std::size_t{2}}) - 2);
  const auto batch_of = [&](std::size_t rank) {
    return Coordinates(batch.end() - (rank < 2 ? 0 : static_cast<int>(rank) - 2), batch.end());
  };
  Coordinates a = batch_of(a_rank), b = batch_of(b_rank);
  if (a_rank > 1) a.emplace_back(coordinate::Same{static_cast<int>(batch.size())});
  a.emplace_back(coordinate::All());
  b.emplace_back(coordinate::All());
  if (b_rank > 1) b.emplace_back(coordinate::Same{last});
  return {{0, a}, {1, b}};
}

}  // namespace

extern constexpr Op matmul = {
    .name = "matmul",
    .inputs = {.min = 2, .max = 2},
    .attributes = {"type"},
    .infer = infer_matmul,
    .reference = interpret_matmul,
    .op_class = Contract{.reads = read_rows_and_columns},
};

}  // namespace weft::graph::builtin

weft::Value weft::matmul(const Value& a, const Value& b, std::optional<DType> type) {
  return graph::call(graph::builtin::matmul, {a, b}, type ? Attributes{{"type", to_string(*type)}} : Attributes());
}
