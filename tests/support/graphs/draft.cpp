#include "tests/support/graphs/draft.h"

#include <algorithm>
#include <numeric>

namespace weft::test {
namespace {

constexpr std::int64_t max_elements = 5000;
constexpr std::int64_t typical_symbol = 6;
constexpr double max_size = 3;

bool broadcasts(const Dims& a, const Dims& b) {
  Dims result = a.size() > b.size() ? a : b;
  for (std::size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const Dim& x = a[a.size() - i];
    const Dim& y = b[b.size() - i];
    if (x != y && x != 1 && y != 1) return false;
    result[result.size() - i] = x == 1 ? y : x;
  }
  return Draft::fits(result);
}

}  // namespace

Dims last_two_swapped(std::size_t rank) {
  Dims perm;
  for (std::size_t axis = 0; axis < rank; ++axis) perm.emplace_back(static_cast<std::int64_t>(axis));
  std::swap(perm[rank - 1], perm[rank - 2]);
  return perm;
}

Draft::Draft(std::uint64_t seed, const RandomGraphOptions& options) : options_(options), random_(seed) {
  Dims shape = random_shape(2 + below(2));
  if (options.symbolic && product(shape).constant()) shape[0] = Dim("n");
  offer(input(shape));
}

bool Draft::fits(const Dims& shape) { return product(shape).evaluate({{"n", typical_symbol}}) <= max_elements; }

std::int64_t Draft::extent(const Dims& others) {
  const int wanted = one_in(5) ? one_of({16, 33, 70, 129}) : one_of({1, 2, 3, 4, 5, 6, 7, 8, 9, 12});
  return fits({product(others), wanted}) ? wanted : 1;
}

std::vector<int> Draft::permutation(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (int i = rank; i > 1; --i) std::swap(axes[i - 1], axes[below(i)]);
  return axes;
}

Dims Draft::random_shape(int rank) {
  Dims shape(rank, 1);
  if (options_.symbolic && rank > 0 && !one_in(3)) shape[one_in(3) ? below(rank) : 0] = Dim("n");
  for (int axis = rank; axis-- > 0;) {
    if (shape[axis] == 1) shape[axis] = extent(shape);
  }
  return shape;
}

Operand Draft::pick(int min_rank) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    const int age = one_in(3) || attempt > 0 ? below(std::min<std::size_t>(pool_.size(), 12)) : 0;
    const Operand& candidate = pool_[pool_.size() - 1 - age];
    if (std::ssize(shape_of(candidate)) >= min_rank) return candidate;
  }
  return input(random_shape(min_rank + below(2)));
}

Operand Draft::partner(const Operand& other) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Operand& candidate = pool_[pool_.size() - 1 - below(std::min<std::size_t>(pool_.size(), 8))];
    if (candidate.name != other.name && broadcasts(shape_of(candidate), shape_of(other))) return candidate;
  }
  Dims shape = shape_of(other);
  if (one_in(2)) shape.erase(shape.begin(), shape.begin() + below(shape.size() + 1));
  for (Dim& dim : shape) {
    if (one_in(5)) dim = 1;
  }
  return leaf(shape);
}

std::string Draft::typed_input(DType type, const Dims& shape) {
  const std::string name = builder_.new_name("in");
  builder_.add_input(name, {type, shape});
  return name;
}

Operand Draft::input(Dims shape) {
  std::ranges::replace_if(shape, [](const Dim& dim) { return !is_plain(dim); }, Dim(1));
  return {typed_input(type(), shape), 1, true};
}

Operand Draft::known(const Dims& shape, double size) {
  Shape extents;
  for (const Dim& dim : shape) extents.push_back(dim.constant().value_or(1));
  const Tensor values = Tensor::random(DType::f64, extents, random_());
  std::for_each_n(values.data<double>(), values.size(), [&](double& value) { value *= size; });
  if (values.size() <= 64 && one_in(2)) return {constant(values.to(type())), size, true};
  const std::string name = builder_.new_name("w");
  builder_.add_param(name, values.to(type()));
  return {name, size, true};
}

Operand Draft::leaf(const Dims& shape, double size) {
  return product(shape).constant() && one_in(2) ? known(shape, size) : input(shape);
}

std::string Draft::scalar(double value) {
  ++node_count_;
  return builder_.add_scalar(value, type());
}

std::string Draft::constant(const Tensor& value) { return add("constant", {}, {{"value", value}}); }

std::string Draft::add(const std::string& op, const std::vector<std::string>& inputs, Attributes attrs) {
  ++node_count_;
  used_.insert(inputs.begin(), inputs.end());
  return builder_.add(op, inputs, std::move(attrs));
}

std::vector<std::string> Draft::add_split(const std::string& input, int axis, const Dims& sizes) {
  ++node_count_;
  used_.insert(input);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < sizes.size(); ++i) parts.push_back(builder_.new_name("part"));
  builder_.add(Node{"split", {input}, parts, {{"axis", std::int64_t{axis}}, {"sizes", sizes}}});
  return parts;
}

void Draft::offer(Operand value) {
  if (value.size > max_size) value = {add("mul", {value.name, scalar(1 / value.size)})};
  pool_.push_back(std::move(value));
}

void Draft::expose(const std::string& value) {
  if (exposed_.insert(value).second) outputs_.push_back(value);
}

Graph Draft::finish() && {
  expose(pool_.back().name);
  for (const Operand& value : pool_) {
    if (used_.contains(value.name) ? one_in(12) : !one_in(4)) expose(value.name);
  }
  return std::move(builder_).finish(outputs_);
}

}  // namespace weft::test
